import Support

package struct ResponseHead: Sendable {
    package let status: Int
    package let framing: Framing
    /// Whether the origin will go on reading, both the rest of this request and another.
    package internal(set) var keepsAlive: Bool
    package internal(set) var fields: Fields

    /// False in answer to HEAD, and for the statuses that never have one.
    let mayHaveBody: Bool
    /// In HTTP/2 trailers can follow a body of a stated length. HTTP/1.1 needs chunks for them.
    var expectsTrailers = false
    private let firstLineEnd: Int

    /// `head` is a whole section, as `SectionScanner` measures it. An untidy one is repaired.
    package init(_ head: Bytes, answering method: RequestHead.Method, limits: MessageLimits)
        throws(MessageError)
    {
        do {
            self = try ResponseHead(tidy: head, answering: method, limits: limits)
        } catch {
            self = try FieldRepair.head(head).parsed { bytes throws(MessageError) in
                try ResponseHead(tidy: bytes, answering: method, limits: limits)
            }
            // The origin may have meant an LF as part of a value, and so have more to send than was read.
            if FieldRepair.hasBareLineFeed(head) { keepsAlive = false }
        }
    }

    init(tidy head: Bytes, answering method: RequestHead.Method, limits: MessageLimits) throws(MessageError) {
        let version = try HTTPVersion(in: head, at: 0)
        let codeStart = HTTPVersion.length + 1
        let codeEnd = head.end(from: codeStart, while: \.isASCIIDigit)
        let lineBreak = head.end(from: codeEnd, while: \.isFieldCharacter)
        guard head.has(" ", at: HTTPVersion.length), codeEnd - codeStart == 3, head[codeStart] != 0x30,
            head.hasLineBreak(at: lineBreak), lineBreak == codeEnd || head[codeEnd] == 0x20
        else { throw MessageError("the status line is malformed") }
        status = head[codeStart..<codeEnd].reduce(0) { $0 * 10 + Int($1 - 0x30) }
        firstLineEnd = lineBreak + 2

        var fields = try Fields(head, from: firstLineEnd, limit: limits.fieldCount)
        let isEmptyByStatus = status < 200 || status == 204
        mayHaveBody = !isEmptyByStatus && status != 304 && method != .head
        // The length of a 304, or of an answer to HEAD, is that of the resource.
        let announcedBody = mayHaveBody ? false : fields.dropFraming(keepingLength: !isEmptyByStatus)
        let delimitation = try Delimitation(&fields, version: version, allowsRepeatedLength: true)
        self.fields = fields
        framing = mayHaveBody ? delimitation.framing ?? .untilClose : .empty
        // Such a body may yet be sent, and would be taken for the next response.
        let mayOverrun = announcedBody && method != .head
        keepsAlive = delimitation.keepsAlive && framing != .untilClose && !mayOverrun
    }

    /// The 100 Continue with which the gateway itself asks for a request's body.
    package static let proceed: ResponseHead? = Array("HTTP/1.1 100 Continue\r\n\r\n".utf8).withUnsafeBytes {
        try? ResponseHead($0, answering: .other, limits: MessageLimits(headBytes: $0.count, fieldCount: 0))
    }

    var statusDigits: ArraySlice<UInt8> { fields.storage[HTTPVersion.length + 1..<HTTPVersion.length + 4] }

    package var reason: String { fields.text((HTTPVersion.length + 4..<firstLineEnd - 2).dropFirst()) }

    package var isInterim: Bool { status < 200 }
    package var endsAtClose: Bool { framing == .untilClose }

    package var opensWebSocket: Bool { status == 101 && fields.namesWebSocket }

    package var hasEncodedBody: Bool {
        framing != .empty
            && fields.entries.contains {
                fields.matches($0.name, "content-encoding")
                    && !fields.members(of: $0).allSatisfy { fields.matches($0, "identity") }
            }
    }

    /// A copy with its reason phrase and fields as `mask` leaves them.
    package func masked(by mask: ([UInt8]) -> [UInt8]) -> ResponseHead {
        var masked = self
        masked.fields = fields.masked(by: mask, and: HTTPVersion.length + " 200".count..<firstLineEnd)
        return masked
    }

    /// How long the origin says that it keeps an idle connection.
    package var keepAliveTimeout: Duration? {
        guard let field = fields.entries.first(where: { $0.role == .keepAlive }) else { return nil }
        return fields.members(of: field).lazy.map { fields.text($0).lowercased() }
            .first { $0.hasPrefix("timeout=") }
            .flatMap { Int32(digits: $0.dropFirst("timeout=".count)) }.map { .seconds($0) }
    }

    /// The framing to pass the body on in. Chunks keep the connection, and show when a body was cut.
    package func framing(for caller: HTTPVersion) -> Framing {
        if case .length = framing, !expectsTrailers || caller == .http10 { return framing }
        return caller == .http11 ? .chunked : .untilClose
    }

    /// Writes it for a caller, without the origin's hop-by-hop fields.
    package func write(to output: inout ByteBuffer, for caller: HTTPVersion, keepingAlive: Bool) {
        output.append("HTTP/1.1")
        fields.storage.withUnsafeBytes { output.append($0.first(firstLineEnd).after(HTTPVersion.length)) }
        let addsChunks = framing != .chunked && framing(for: caller) == .chunked
        fields.write(to: &output) { field in
            switch field.role {
            case .ordinary, .host: true
            case .contentLength: !addsChunks
            case .transferEncoding: caller == .http11
            case .upgrade: status == 101
            case .connection, .keepAlive, .te, .proxyAuthorization, .dropped: false
            }
        }
        if addsChunks { output.append("Transfer-Encoding: chunked\r\n") }
        if status == 101 {
            output.append("Connection: Upgrade\r\n")
        } else if !keepingAlive {
            output.append("Connection: close\r\n")
        } else if caller == .http10 {
            output.append("Connection: keep-alive\r\n")
        }
        output.append("\r\n")
    }
}

extension Fields {
    /// For a response that has no body. Returns whether the dropped fields announced one.
    fileprivate mutating func dropFraming(keepingLength: Bool) -> Bool {
        var announcedBody = false
        for (index, field) in entries.enumerated()
        where field.role == .transferEncoding || (field.role == .contentLength && !keepingLength) {
            entries[index].role = .dropped
            if !matches(field.value, "0") { announcedBody = true }
        }
        return announcedBody
    }
}
