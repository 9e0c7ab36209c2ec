import Support

package struct ResponseHead: Sendable {
    package let status: Int
    package let framing: Framing
    package let keepsAlive: Bool
    package internal(set) var fields: Fields

    private let firstLineEnd: Int

    /// `head` is a whole section, as `SectionScanner` measures it.
    package init(_ head: Bytes, answering method: RequestHead.Method, limits: MessageLimits)
        throws(MessageError)
    {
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
        let delimitation = try Delimitation(&fields, version: version, allowsRepeatedLength: true)
        self.fields = fields
        let hasNoBody = method == .head || status < 200 || status == 204 || status == 304
        framing = hasNoBody ? .empty : delimitation.framing ?? .untilClose
        keepsAlive = delimitation.keepsAlive && framing != .untilClose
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
        if case .length = framing { return framing }
        return caller == .http11 ? .chunked : .untilClose
    }

    /// Writes it for a caller, without the origin's hop-by-hop fields.
    package func write(to output: inout ByteBuffer, for caller: HTTPVersion, keepingAlive: Bool) {
        output.append("HTTP/1.1")
        fields.storage.withUnsafeBytes { output.append($0.first(firstLineEnd).after(HTTPVersion.length)) }
        fields.write(to: &output) { role in
            switch role {
            case .ordinary, .host, .contentLength: true
            case .transferEncoding: caller == .http11
            case .upgrade: status == 101
            case .connection, .keepAlive, .te, .proxyAuthorization, .dropped: false
            }
        }
        if framing == .untilClose, caller == .http11 { output.append("Transfer-Encoding: chunked\r\n") }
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
