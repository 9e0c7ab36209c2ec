import Addresses
import FoundationEssentials
import HTTP
import Policy
import Support

/// A request as its origin will get it, to which a scheme adds fields.
package struct SignableRequest: Sendable {
    /// A text from which a signature was made, for `pingate sign` to show.
    package struct Text: Sendable {
        package let title: String
        package let bytes: [UInt8]
    }

    let head: RequestHead
    /// Empty if the body streams, which it does only where no scheme needs it.
    let body: [UInt8]
    /// The host in lower case, with its port unless that is 443. It is also the Host that leaves.
    let authority: String
    package private(set) var edits: RequestEdits
    package private(set) var texts: [Text] = []
    /// The time of signing. Nil for the moment at which it is done.
    package var fixedTime: Timestamp?

    package init(_ head: RequestHead, edits: RequestEdits, body: [UInt8]?, to endpoint: Endpoint) {
        self.head = head
        self.body = body ?? []
        self.edits = edits
        authority = endpoint.port == 443 ? endpoint.host.bracketed : endpoint.description
        self.edits.host = authority
    }

    // MARK: Reading

    var now: Timestamp { fixedTime ?? .now }

    /// The path and the query.
    var target: [UInt8] { Array(head.originFormTarget) }
    var path: [UInt8] { Array(head.originFormTarget.prefix { $0 != UInt8(ascii: "?") }) }
    /// Without its question mark.
    var query: [UInt8] { Array(head.originFormTarget.drop { $0 != UInt8(ascii: "?") }.dropFirst()) }
    var url: [UInt8] { Array("https://\(authority)".utf8) + target }

    /// In lower case, each once.
    var fieldNames: [String] { ["host"] + head.outgoingNames(after: edits).distinct }

    /// The values of the fields with that name, which is in lower case. Nil if there is none.
    func value(of name: String, joinedBy separator: String = ", ") -> [UInt8]? {
        if name == "host" { return Array(authority.utf8) }
        let values = head.outgoingValues(named: name, after: edits)
        return values.isEmpty ? nil : Array(values.joined(separator: separator.utf8))
    }

    func requiredValue(of name: String) throws(SigningFailure) -> [UInt8] {
        if let value = value(of: name) { return value }
        throw .badRequest(
            Problem(
                "the request has no \(name) header, which its signature covers",
                hint: "send that header, or set it under the rule's `headers`"))
    }

    // MARK: Changing

    mutating func set(_ name: String, to value: some Sequence<UInt8>, isSecret: Bool = false) {
        edits.set(RequestEdits.Field(name: name, value: Array(value), isSecret: isSecret))
    }

    mutating func remove(_ name: String) { edits.remove(name) }

    /// Has a body that is held leave with its length, though it came in chunks.
    mutating func stateLength() { edits.state(length: body.count) }

    mutating func note(_ title: String, _ bytes: [UInt8]) { texts.append(Text(title: title, bytes: bytes)) }
}

extension String {
    static func randomUUID() -> String { UUID().uuidString.lowercased() }
}
