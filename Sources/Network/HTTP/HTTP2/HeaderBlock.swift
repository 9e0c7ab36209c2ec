import Support

/// Fields that arrived in HTTP/2. They are spelled out as HTTP/1.1 and read by the same strict parser,
/// so that nothing which is harmless in one version can mean something else in the other.
package struct HeaderBlock {
    private let limits: MessageLimits
    private let strictness: Strictness
    private var lines: [UInt8] = []
    /// The values of the pseudo-fields, end to end. `method`, `path`, `status` and `authority` are ranges in it.
    private var pseudo: [UInt8] = []
    private var method = 0..<0
    private var path = 0..<0
    private var status = 0..<0
    private var authority: Range<Int>?
    private var cookies: [UInt8] = []
    private var neverIndexed: [[UInt8]] = []
    private var hasLength = false
    private var fault: MessageError?
    private(set) var size = 0

    init(limits: MessageLimits, strictness: Strictness) {
        self.limits = limits
        self.strictness = strictness
        lines.reserveCapacity(512)
        pseudo.reserveCapacity(128)
    }

    /// True for a request's or a response's head, and false for trailers.
    var isHead: Bool { !method.isEmpty || !status.isEmpty }

    mutating func add(name: Bytes, value: Bytes, isNeverIndexed: Bool = false) {
        size += name.count + value.count + 4
        guard size <= limits.headBytes else {
            fault = MessageError(exceeding: .headBytes(limits.headBytes))
            return
        }
        let isPseudo = name.first == UInt8(ascii: ":")
        let valueEnd =
            isPseudo ? value.end(from: 0, while: \.isTargetCharacter) : value.endOfFieldValue(from: 0)
        guard !name.isEmpty, name.end(from: isPseudo ? 1 : 0, while: \.isTokenCharacter) == name.count,
            valueEnd == value.count
        else {
            if strictness == .repairing, !isPseudo {
                return addRepaired(name: name, value: value, isNeverIndexed: isNeverIndexed)
            }
            fault = MessageError("the field \(name.quotedName) has a character that it may not")
            return
        }
        addTidy(name: name, value: Bytes(rebasing: value.withoutBlanks), isNeverIndexed: isNeverIndexed)
    }

    private mutating func addRepaired(name: Bytes, value: Bytes, isNeverIndexed: Bool) {
        do {
            guard let field = try FieldRepair.field(name: ArraySlice(name), value: ArraySlice(value)) else {
                return
            }
            field.name.withUnsafeBytes { name in
                field.value.withUnsafeBytes { addTidy(name: name, value: $0, isNeverIndexed: isNeverIndexed) }
            }
        } catch {
            fault = error
        }
    }

    private mutating func addTidy(name: Bytes, value: Bytes, isNeverIndexed: Bool) {
        if isNeverIndexed, neverIndexed.count <= limits.fieldCount,
            !neverIndexed.contains(where: { $0.elementsEqual(name) })
        {
            neverIndexed.append(Array(name))
        }
        if name.equalsIgnoringCase(":method") {
            method = keep(value)
        } else if name.equalsIgnoringCase(":path") {
            path = keep(value)
        } else if name.equalsIgnoringCase(":status") {
            if !status.isEmpty { fault = MessageError(":status is given more than once") }
            status = keep(value)
        } else if name.equalsIgnoringCase(":authority") || (name.equalsIgnoringCase("host") && status.isEmpty)
        {
            if let authority, !pseudo[authority].elementsEqual(value) {
                fault = MessageError("Host and :authority differ")
            }
            authority = keep(value)
        } else if name.equalsIgnoringCase("cookie") {
            if !cookies.isEmpty { cookies += "; ".utf8 }
            cookies += value
        } else if name.equalsIgnoringCase("transfer-encoding") {
            fault = MessageError("HTTP/2 does not allow Transfer-Encoding")
        } else if name.first != UInt8(ascii: ":") {
            hasLength = hasLength || name.equalsIgnoringCase("content-length")
            lines += name
            lines.add(": ")
            lines += value
            lines.add("\r\n")
        }
    }

    package func request(endsStream: Bool) throws(MessageError) -> RequestHead {
        var text = emptySection
        text += pseudo[method]
        text.add(" ")
        text += pseudo[path.isEmpty ? authority ?? path : path]
        text.add(" HTTP/1.1\r\n")
        if let authority {
            text.add("Host: ")
            text += pseudo[authority]
            text.add("\r\n")
        }
        if !hasLength, !endsStream { text.add("Transfer-Encoding: chunked\r\n") }
        // HTTP/1.1 servers expect a length on POST, PUT and PATCH, even when there is no body.
        if !hasLength, endsStream, pseudo[method].first == UInt8(ascii: "P") {
            text.add("Content-Length: 0\r\n")
        }
        return try finish(&text) { bytes throws(MessageError) in
            try RequestHead(
                bytes, limits: limits, mayHaveLengthAndTrailers: hasLength, neverIndexed: neverIndexed)
        }
    }

    /// `acceptsTrailers` is whether the request has asked for trailers, which then need not be announced.
    package func response(answering method: RequestHead.Method, acceptsTrailers: Bool, endsStream: Bool)
        throws(MessageError) -> ResponseHead
    {
        guard !status.isEmpty else { throw fault ?? MessageError("a head has no :status") }
        var text = emptySection
        text.add("HTTP/1.1 ")
        text += pseudo[status]
        text.add(pseudo[status].elementsEqual("200".utf8) ? " OK\r\n" : " \r\n")
        var head = try finish(&text) { bytes throws(MessageError) in
            try ResponseHead(tidy: bytes, answering: method, limits: limits)
        }
        // An HTTP/2 origin that has answered may refuse the rest of the request without notice.
        head.keepsAlive = false
        head.expectsTrailers =
            head.mayHaveBody && !endsStream && (acceptsTrailers || head.fields.announcesTrailers)
        head.fields.neverIndexed = neverIndexed
        return head
    }

    func trailers() throws(MessageError) -> Fields {
        var text = emptySection
        var fields = try finish(&text) { bytes throws(MessageError) in
            try Fields(bytes, from: 0, limit: limits.fieldCount)
        }
        fields.neverIndexed = neverIndexed
        return fields
    }

    private mutating func keep(_ value: Bytes) -> Range<Int> {
        pseudo += value
        return pseudo.count - value.count..<pseudo.count
    }

    private var emptySection: [UInt8] {
        var text: [UInt8] = []
        text.reserveCapacity(pseudo.count + lines.count + cookies.count + 64)
        return text
    }

    private func finish<Value>(_ text: inout [UInt8], _ parse: (Bytes) throws(MessageError) -> Value)
        throws(MessageError) -> Value
    {
        if let fault { throw fault }
        text += lines
        if !cookies.isEmpty {
            text.add("cookie: ")
            text += cookies
            text.add("\r\n")
        }
        text.add("\r\n")
        return try text.parsed(by: parse)
    }
}
