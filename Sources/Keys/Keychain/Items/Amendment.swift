/// Changes to an item. A part that is nil or absent stays as it is.
package struct Amendment: Sendable, Packable {
    package var value: Secret?
    /// An empty text removes the field.
    package var fields: [Field: String] = [:]
    package var protection: Protection?
    package var presence: Presence?

    package init(
        value: Secret? = nil, fields: [Field: String] = [:], protection: Protection? = nil,
        presence: Presence? = nil
    ) {
        self.value = value
        self.fields = fields
        self.protection = protection
        self.presence = presence
    }

    package func pack(into packer: inout Packer) { packer.put(value, fields, protection, presence) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        value = try unpacker.take()
        fields = try unpacker.take()
        protection = try unpacker.take()
        presence = try unpacker.take()
    }
}
