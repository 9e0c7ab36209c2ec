import Support

/// A field that the gateway sets on requests, in place of any of that name from the caller.
package struct FixedHeader: Hashable, Sendable {
    /// Fields that frame or route a message, or that end at the next hop.
    private static let reservedNames: Set = [
        "host", "content-length", "transfer-encoding", "connection", "keep-alive", "te", "trailer", "upgrade",
        "expect", "proxy-authorization", "proxy-connection",
    ]
    private static let valueLimit = 4096

    package let name: String
    package let value: String

    static func isName(_ text: String) -> Bool {
        (1...256).contains(text.utf8.count)
            && text.utf8.allSatisfy { $0.isUnreservedInURL || "!#$%&'*+^`|".utf8.contains($0) }
    }

    static func isReserved(_ name: String) -> Bool { reservedNames.contains(name.lowercased()) }

    /// The value of `headers`: a map, or `none`.
    static func all(in node: Node) throws(Problem) -> [FixedHeader] {
        if node.isWord("none") { return [] }
        var headers: [FixedHeader] = []
        for field in try node.fields(like: "headers: {X-Financial-Id: \"0015800001\"}") {
            guard !headers.contains(where: { $0.name.lowercased() == field.key.lowercased() }) else {
                throw Problem("the header \(field.key) is set twice", at: field.place, hint: "keep one")
            }
            headers.append(try FixedHeader(field))
        }
        return headers
    }

    static func json(of headers: [FixedHeader]) -> JSON {
        .object(headers.map { ($0.name, .string($0.value)) })
    }

    private init(_ field: Node.Field) throws(Problem) {
        name = field.key
        guard Self.isName(name) else {
            throw Problem(
                "\(name.quoted) is not a header's name", at: field.place, hint: "write it like X-Financial-Id"
            )
        }
        guard !Self.isReserved(name), !RequestSpellings.isOverride(name) else {
            throw Problem(
                "the header \(name) frames or routes a message, so a rule cannot set it", at: field.place,
                hint: "remove it")
        }
        value = try field.value.string("a header's value")
        guard value.utf8.count <= Self.valueLimit, value.utf8.allSatisfy({ (0x20..<0x7F).contains($0) })
        else {
            throw Problem(
                "a header's value is up to \(Self.valueLimit) characters of printable ASCII",
                at: field.value.place,
                hint: "write it on one line, in quotes")
        }
    }
}
