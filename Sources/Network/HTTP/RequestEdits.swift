/// All that the gateway changes in a request, beyond hop-by-hop fields.
package struct RequestEdits: Sendable {
    /// A field that takes the place of any of the same name, in the head or the trailers.
    package struct Field: Sendable {
        package let name: String
        /// It has no control character.
        package let value: [UInt8]
        /// Keeps it out of HTTP/2's compression table, which callers share.
        package let isSecret: Bool

        package init(name: String, value: [UInt8], isSecret: Bool) {
            self.name = name
            self.value = value
            self.isSecret = isSecret
        }
    }

    /// In place of the Host field.
    package var host: String?
    package private(set) var fields: [Field] = []

    package init(host: String? = nil) { self.host = host }

    /// What the fields add to a header list, as HTTP/2 counts it.
    package var headerListSize: Int { fields.reduce(0) { $0 + $1.name.utf8.count + $1.value.count + 32 } }

    /// Replaces any field of that name that was set before.
    package mutating func set(_ field: Field) {
        fields.removeAll { $0.name.lowercased() == field.name.lowercased() }
        fields.append(field)
    }

    /// Counts the gateway as one of the proxies that the request may pass.
    package mutating func countHop(of head: RequestHead) {
        guard let allowed = head.maxForwards, allowed > 0 else { return }
        set(Field(name: "Max-Forwards", value: Array(String(allowed - 1).utf8), isSecret: false))
    }

    /// Those of a request's own fields that nothing takes the place of.
    package func remaining(of original: Fields) -> Fields {
        guard !fields.isEmpty else { return original }
        var kept = original
        kept.entries.removeAll { entry in
            fields.contains { original.storage[entry.name].elementsEqual($0.name.utf8, by: Self.areAlike) }
        }
        return kept
    }

    /// CGI and its heirs cannot tell an underscore in a name from a hyphen.
    private static func areAlike(_ one: UInt8, _ other: UInt8) -> Bool {
        func folded(_ byte: UInt8) -> UInt8 {
            byte == UInt8(ascii: "_") ? UInt8(ascii: "-") : byte.asciiLowercased
        }
        return folded(one) == folded(other)
    }
}
