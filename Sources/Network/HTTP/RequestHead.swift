import Support

package enum Scheme: Sendable {
    case http, https

    package var defaultPort: UInt16 { self == .https ? 443 : 80 }
}

/// It is a class because it is handed on many times in each request, and a struct would be copied each time.
package final class RequestHead: Sendable {
    /// The methods that the gateway tells apart.
    package enum Method: Sendable {
        case connect, head
        /// GET, OPTIONS, TRACE, PUT and DELETE.
        case idempotent
        case other
    }

    package enum Form: Equatable, Sendable {
        /// A path, or `*`.
        case origin
        case absolute(Scheme)
        /// CONNECT's `HOST:PORT`.
        case authority
    }

    package let method: Method
    package let form: Form
    package let version: HTTPVersion
    package let framing: Framing
    package let keepsAlive: Bool
    package let fields: Fields

    /// In HTTP/2 trailers can follow a body of a stated length. HTTP/1.1 needs chunks for them.
    let expectsTrailers: Bool
    private let methodEnd: Int
    private let authorityRange: Range<Int>
    private let pathAndQuery: Range<Int>
    private let hostRange: Range<Int>?

    /// `head` is a whole section, as `SectionScanner` measures it.
    package convenience init(_ head: Bytes, limits: MessageLimits) throws(MessageError) {
        try self.init(head, limits: limits, mayHaveLengthAndTrailers: false, neverIndexed: [])
    }

    /// The last two are what only HTTP/2 can say of a request.
    init(_ head: Bytes, limits: MessageLimits, mayHaveLengthAndTrailers: Bool, neverIndexed: [[UInt8]])
        throws(MessageError)
    {
        methodEnd = head.end(from: 0, while: \.isTokenCharacter)
        let targetEnd = head.end(from: methodEnd + 1, while: \.isTargetCharacter)
        guard methodEnd > 0, head.has(" ", at: methodEnd), targetEnd > methodEnd + 1,
            head.has(" ", at: targetEnd)
        else { throw MessageError("the request line is malformed") }
        version = try HTTPVersion(in: head, at: targetEnd + 1)
        let lineBreak = targetEnd + 1 + HTTPVersion.length
        guard head.hasLineBreak(at: lineBreak) else { throw MessageError("the request line is malformed") }
        method = Self.method(of: head)
        (form, authorityRange, pathAndQuery) = try Self.target(
            methodEnd + 1..<targetEnd, in: head, method: method)

        var fields = try Fields(head, from: lineBreak + 2, limit: limits.fieldCount)
        let delimitation = try Delimitation(&fields, version: version, allowsRepeatedLength: false)
        fields.neverIndexed = neverIndexed
        framing = delimitation.framing ?? .empty
        expectsTrailers = mayHaveLengthAndTrailers && framing != .empty && fields.announcesTrailers
        keepsAlive = delimitation.keepsAlive
        hostRange = fields.entries.first { $0.role == .host }?.value

        let hosts = fields.entries.count { $0.role == .host }
        self.fields = fields
        guard hosts == 1 || (hosts == 0 && (version == .http10 || method == .connect)) else {
            throw MessageError("a request needs exactly one Host field")
        }
        guard method != .connect || framing == .empty else {
            throw MessageError("CONNECT cannot have a body")
        }
    }

    /// The `HOST[:PORT]` of the target; empty in origin form.
    package var authority: ArraySlice<UInt8> { fields.storage[authorityRange] }
    package var host: ArraySlice<UInt8>? { hostRange.map { fields.storage[$0] } }

    package var path: String { fields.text(pathAndQuery.lowerBound..<pathEnd) }
    /// The path for a decision to be made on, in which no byte is lost.
    package var losslessPath: String { fields.losslessText(pathAndQuery.lowerBound..<pathEnd) }
    package var query: String { fields.text(pathAndQuery[pathEnd...].dropFirst()) }

    private var pathEnd: Int {
        fields.storage[pathAndQuery].firstIndex(of: UInt8(ascii: "?")) ?? pathAndQuery.upperBound
    }

    package var hasBody: Bool { framing != .empty }

    /// The framing in which `write` says that the body will follow, unless its edits state a length.
    package var outgoingFraming: Framing { expectsTrailers ? .chunked : framing }

    /// How many more proxies may pass it on. Only OPTIONS and TRACE are counted (RFC 9110, section 7.6.2).
    package var maxForwards: UInt32? {
        guard method == .idempotent,
            fields.matches(0..<methodEnd, "options") || fields.matches(0..<methodEnd, "trace")
        else { return nil }
        return fields.value(named: "Max-Forwards").flatMap { UInt32(digits: $0) }
    }

    /// Whether it can be sent a second time without harm, and without a copy of a body.
    package var isReplayable: Bool { (method == .idempotent || method == .head) && framing == .empty }

    /// Whether the caller has said that sending it twice does no more than sending it once.
    package var isIdempotent: Bool {
        method == .idempotent || method == .head || fields.value(named: "Idempotency-Key")?.isEmpty == false
            || fields.value(named: "X-Idempotency-Key")?.isEmpty == false
    }

    /// Whether the caller may be waiting for a 100 Continue before it sends the body.
    package var expectsContinue: Bool { fields.value(named: "Expect")?.lowercased() == "100-continue" }

    package var methodName: String { fields.text(0..<methodEnd) }
    package var proxyAuthorization: ArraySlice<UInt8>? {
        fields.entries.first { $0.role == .proxyAuthorization }.map { fields.storage[$0.value] }
    }

    /// Whether it names the same place, in the same words and with the same login, as an earlier request.
    package func has(authority: [UInt8], host: [UInt8]?, authorization: [UInt8]?) -> Bool {
        let login = fields.entries.first { $0.role == .proxyAuthorization }?.value
        return fields.holds(authority, at: authorityRange) && fields.holds(host, at: hostRange)
            && fields.holds(authorization, at: login)
    }

    /// NTLM, Negotiate and their kin log in the connection, and not just the request.
    package var logsConnectionIn: Bool {
        fields.entries.contains { field in
            guard field.name.count == 13, fields.matches(field.name, "authorization") else { return false }
            let scheme = fields.storage[field.value].prefix { !$0.isBlank }.indices
            return fields.matches(scheme, "ntlm") || fields.matches(scheme, "negotiate")
                || fields.matches(scheme, "kerberos") || fields.matches(scheme, "nego2")
        }
    }

    package var opensWebSocket: Bool {
        method == .idempotent && version == .http11 && framing == .empty && fields.namesWebSocket
    }

    /// The path and the query, as an origin gets them.
    package var originFormTarget: ArraySlice<UInt8> {
        let written = fields.storage[pathAndQuery]
        if form == .origin || written.first == UInt8(ascii: "/") { return written }
        return [UInt8(ascii: written.isEmpty && methodName == "OPTIONS" ? "*" : "/")] + written
    }

    /// Writes it for an origin: in origin form, and without hop-by-hop fields.
    package func write(to output: inout ByteBuffer, edits: RequestEdits) {
        fields.storage.withUnsafeBytes { output.append($0.first(methodEnd + 1)) }
        if form == .origin {
            fields.storage.withUnsafeBytes { output.append(Bytes(rebasing: $0[pathAndQuery])) }
        } else {
            originFormTarget.withUnsafeBytes { output.append($0) }
        }
        output.append(" HTTP/1.1\r\n")
        if let host = edits.host { output.append(text: "Host: \(host)\r\n") }
        let keepsHost = edits.host == nil
        fields.write(to: &output) { field in
            let isEndToEnd =
                switch field.role {
                case .ordinary, .transferEncoding: true
                case .contentLength: !expectsTrailers
                case .host: keepsHost
                case .connection, .keepAlive, .te, .upgrade, .proxyAuthorization, .dropped: false
                }
            return isEndToEnd && !edits.displaces(field, of: fields)
        }
        if expectsTrailers, edits.statedLength == nil { output.append("Transfer-Encoding: chunked\r\n") }
        for field in edits.fields {
            output.append(text: field.name)
            output.append(": ")
            field.value.withUnsafeBytes { output.append($0) }
            output.append("\r\n")
        }
        if opensWebSocket { output.append("Upgrade: websocket\r\nConnection: Upgrade\r\n") }
        output.append(acceptsTrailers ? "TE: trailers\r\nConnection: TE\r\n\r\n" : "\r\n")
    }

    package var acceptsTrailers: Bool {
        fields.entries.contains {
            $0.role == .te && fields.members(of: $0).contains { fields.matches($0, "trailers") }
        }
    }

    private static func method(of head: Bytes) -> Method {
        if head.has("GET ", at: 0) || head.has("PUT ", at: 0) { return .idempotent }
        if head.has("HEAD ", at: 0) { return .head }
        if head.has("CONNECT ", at: 0) { return .connect }
        let isIdempotent =
            head.has("DELETE ", at: 0) || head.has("OPTIONS ", at: 0) || head.has("TRACE ", at: 0)
        return isIdempotent ? .idempotent : .other
    }

    private static func target(
        _ target: Range<Int>, in head: Bytes, method: Method
    ) throws(MessageError) -> (form: Form, authority: Range<Int>, path: Range<Int>) {
        if method == .connect { return (.authority, target, 0..<0) }
        if head.has("/", at: target.lowerBound) || head.has("OPTIONS * ", at: 0) {
            return (.origin, 0..<0, target)
        }
        // What is left is a whole URL.
        let text = Bytes(rebasing: head[target])
        let scheme: Scheme = text.first(8).equalsIgnoringCase("https://") ? .https : .http
        guard scheme == .https || text.first(7).equalsIgnoringCase("http://") else {
            throw MessageError("the request's target is neither a path nor an http or https URL")
        }
        let start = target.lowerBound + (scheme == .https ? 8 : 7)
        let end = head.end(from: start) { $0 > 0x20 && $0 != UInt8(ascii: "/") && $0 != UInt8(ascii: "?") }
        // Parsers disagree on which host these name, and a password in a URL must not reach a log.
        guard !head[start..<end].contains(where: { $0 == UInt8(ascii: "@") || $0 == UInt8(ascii: "#") })
        else {
            throw MessageError("the URL has a user name or a fragment where its host should be")
        }
        return (.absolute(scheme), start..<end, end..<target.upperBound)
    }
}
