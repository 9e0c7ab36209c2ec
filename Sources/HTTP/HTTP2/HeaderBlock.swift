import Support

/// Fields that arrived in HTTP/2. They are spelled out as HTTP/1.1 and read by the same strict parser,
/// so that nothing which is harmless in one version can mean something else in the other.
package struct HeaderBlock {
    private let limits: MessageLimits
    private var lines: [UInt8] = []
    private var method: [UInt8] = []
    private var path: [UInt8] = []
    private var status: [UInt8] = []
    private var authority: [UInt8]?
    private var cookies: [UInt8] = []
    private var hasLength = false
    private var fault: MessageError?
    private(set) var size = 0

    init(limits: MessageLimits) {
        self.limits = limits
        lines.reserveCapacity(512)
    }

    /// As opposed to trailers.
    var isHead: Bool { !method.isEmpty || !status.isEmpty }

    mutating func add(name: Bytes, value: Bytes) {
        size += name.count + value.count + 4
        guard size <= limits.headBytes else {
            fault = MessageError("the header section is larger than \(limits.headBytes) bytes", status: 431)
            return
        }
        let isPseudo = name.first == UInt8(ascii: ":")
        guard name.dropFirst(isPseudo ? 1 : 0).allSatisfy(\.isTokenCharacter),
            isPseudo ? value.allSatisfy(\.isTargetCharacter) : value.allSatisfy(\.isFieldCharacter)
        else {
            fault = MessageError("a header field has a character that it may not")
            return
        }
        if name.equalsIgnoringCase(":method") {
            method = Array(value)
        } else if name.equalsIgnoringCase(":path") {
            path = Array(value)
        } else if name.equalsIgnoringCase(":status") {
            status = Array(value)
        } else if name.equalsIgnoringCase(":authority") || (name.equalsIgnoringCase("host") && status.isEmpty)
        {
            if authority?.elementsEqual(value) == false { fault = MessageError("Host and :authority differ") }
            authority = Array(value)
        } else if name.equalsIgnoringCase("cookie") {
            if !cookies.isEmpty { cookies += "; ".utf8 }
            cookies += value
        } else if !isPseudo {
            hasLength = hasLength || name.equalsIgnoringCase("content-length")
            Self.addLine(name, value, to: &lines)
        }
    }

    package func request(endsStream: Bool) throws(MessageError) -> RequestHead {
        var first = method + [0x20]
        first += path.isEmpty ? authority ?? [] : path
        first += " HTTP/1.1\r\n".utf8
        if let authority { Self.addLine("Host".utf8, authority, to: &first) }
        let expectsBody = method.first == UInt8(ascii: "P")
        let framing =
            hasLength
            ? "" : !endsStream ? "Transfer-Encoding: chunked\r\n" : expectsBody ? "Content-Length: 0\r\n" : ""
        return try section(first + framing.utf8) { bytes throws(MessageError) in
            try RequestHead(bytes, limits: limits)
        }
    }

    package func response(answering method: RequestHead.Method) throws(MessageError) -> ResponseHead {
        let reason = status.elementsEqual("200".utf8) ? " OK\r\n" : " \r\n"
        var first = Array("HTTP/1.1 ".utf8)
        first += status
        first += reason.utf8
        return try section(first) { bytes throws(MessageError) in
            try ResponseHead(bytes, answering: method, limits: limits)
        }
    }

    func trailers() throws(MessageError) -> Fields {
        try section([]) { bytes throws(MessageError) in try Fields(bytes, from: 0, limit: limits.fieldCount) }
    }

    private func section<Value>(_ start: [UInt8], _ parse: (Bytes) throws(MessageError) -> Value)
        throws(MessageError) -> Value
    {
        if let fault { throw fault }
        var text = start + lines
        if !cookies.isEmpty { Self.addLine("cookie".utf8, cookies, to: &text) }
        text += "\r\n".utf8
        return try text.withUnsafeBytes { bytes in Result { () throws(MessageError) in try parse(bytes) } }
            .get()
    }

    private static func addLine(
        _ name: some Sequence<UInt8>, _ value: some Sequence<UInt8>, to text: inout [UInt8]
    ) {
        text += name
        text += ": ".utf8
        text += value
        text += "\r\n".utf8
    }
}
