/// A password, key or certificate, with its value in the clear.
package struct Item: Sendable, Packable {
    package static let valueLimit = 1 << 20
    package static let tooLarge = KeychainError(
        .dataTooLarge, "a value is limited to 1 MiB", hint: "`pingate keychain seal` takes a file of any size"
    )

    package var attributes: Attributes
    package var value: Secret

    package init(_ attributes: Attributes, value: Secret) {
        self.attributes = attributes
        self.value = value
    }

    package func pack(into packer: inout Packer) { packer.put(attributes, value) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(try unpacker.take(), value: try unpacker.take())
    }
}
