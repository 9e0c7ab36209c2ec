import Support

@testable import HTTP

private let limits = MessageLimits(headBytes: 2048, fieldCount: 20)
/// For what the gateway writes, which may have a few fields more than what it read.
private let roomyLimits = MessageLimits(headBytes: 8192, fieldCount: 30)

extension Harness {
    static let heads = Harness(
        name: "heads",
        seeds: [
            "GET https://a.test:8443/x?y HTTP/1.1\r\nHost: a.test\r\nProxy-Authorization: Basic eDp5\r\n\r\n",
            "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nTE: trailers\r\nConnection: x, TE\r\nX: 1\r\n\r\n",
            "PUT http://a?b HTTP/1.0\r\nContent-Length: 5\r\nProxy-Connection: keep-alive\r\n\r\n",
            "OPTIONS * HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n\r\n",
            "CONNECT [::1]:443 HTTP/1.1\r\n\r\n",
            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\nKeep-Alive: timeout=5, max=9\r\n\r\n",
            "HTTP/1.1 404\r\nTransfer-Encoding: chunked\r\nContent-Encoding: gzip\r\nConnection: close\r\n\r\n",
            "HTTP/1.0 101 Go\r\nUpgrade: websocket\r\n\r\n",
            "HTTP/1.1  200 OK\nX : a\u{1}b\r\n\tc\nno colon\nContent-Length: 2\n\n",
            "HTTP/1.1 204 None\r\nTransfer-Encoding: chunked\r\nProxy-Status: a,\r\n pingate\r\n\r\n",
        ].map(\.latin1)
    ) { input in
        let request = section(of: input, limit: limits.headBytes).flatMap {
            try? RequestHead($0, limits: limits)
        }
        let response = section(of: input, limit: limits.headBytes, .repairing).flatMap {
            try? ResponseHead($0, answering: .other, limits: limits)
        }
        request.map(checkForwarding)
        response.map(checkForwarding)
        return request != nil || response != nil
    }

    /// A line for each field of an HTTP/2 block, with the first space between its name and its value.
    static let headerBlocks = Harness(
        name: "header-blocks",
        seeds: [
            ":method POST\n:path /x\n:authority a.test\nhost a.test\ncookie a=1\ncookie b=2\ncontent-length 3",
            ":method GET\n:path https://a.test/\n:authority a.test\nte trailers",
            ":method PUT\n:path /\n:authority a.test\ncontent-length 3\ntrailer x-sum",
            ":status 200\ncontent-length 3",
            ":status 200\ncontent-length 3\ntrailer x-sum\nX\t a\u{1}b \nconnection close",
        ].map(\.latin1)
    ) { input in
        let asRequest = block(of: input, .strict)
        let asResponse = block(of: input, .repairing)
        _ = try? asRequest.trailers()
        _ = try? asResponse.trailers()
        let endsStream = input.count.isMultiple(of: 2)
        let request = try? asRequest.request(endsStream: endsStream)
        let response = try? asResponse.response(
            answering: .other, acceptsTrailers: false, endsStream: endsStream)
        request.map(checkForwarding)
        response.map(checkForwarding)
        return request != nil || response != nil
    }

    /// The first byte is the size of the pieces in which the rest arrives, which must make no difference.
    static let bodies = Harness(
        name: "bodies",
        seeds: [
            "\u{1}5\r\nhello\r\n0\r\n\r\n", "\u{7}0A ;x=\"y\"\r\n0123456789\r\n00\r\nX-Sum: 7\r\n\r\nGET",
        ]
        .map(\.latin1)
    ) { input in
        guard let size = input.first.map(Int.init), size > 0 else { return false }
        let body = input.after(1)
        return [Framing.chunked, .length(size), .untilClose].allSatisfy { framing in
            [Strictness.repairing, .strict].allSatisfy { strictness in
                let whole = Decoded(body, framing: framing, strictness, inPiecesOf: body.count + 1)
                precondition(whole == Decoded(body, framing: framing, strictness, inPiecesOf: size))
                return !whole.isRefused
            }
        }
    }
}

private func block(of input: Bytes, _ strictness: Strictness) -> HeaderBlock {
    var block = HeaderBlock(limits: limits, strictness: strictness)
    for line in input.split(separator: 0x0A) {
        let name = line.prefix { $0 != 0x20 }
        block.add(name: Bytes(rebasing: name), value: Bytes(rebasing: line.dropFirst(name.count + 1)))
    }
    return block
}

func section(of bytes: Bytes, limit: Int, _ strictness: Strictness = .strict) -> Bytes? {
    var scanner = SectionScanner(strictness)
    return (try? scanner.length(in: bytes, limit: limit)).map(bytes.first)
}

/// What the gateway writes must be exactly one head, which its own parser accepts without repair.
func reread<Head>(_ sent: [UInt8], as parse: (Bytes) throws -> Head) -> Head? {
    sent.withUnsafeBytes { section(of: $0, limit: .max)?.count == sent.count ? try? parse($0) : nil }
}

private func checkForwarding(_ head: RequestHead) {
    guard head.method != .connect else { return }
    var edits = RequestEdits(host: "b.test")
    edits.set(RequestEdits.Field(name: "X-Key", value: Array("secret".utf8), isSecret: true))
    let sent = reread(written { head.write(to: &$0, edits: edits) }) {
        try RequestHead($0, limits: roomyLimits)
    }
    precondition(sent?.framing == head.outgoingFraming && sent?.methodName == head.methodName)
    precondition(sent?.form == .origin && sent?.host?.elementsEqual("b.test".utf8) == true)
    precondition(sent?.proxyAuthorization == nil && sent?.fields.value(named: "X-Key") == "secret")
    precondition(!head.path.utf8.contains(UInt8(ascii: "?")))
    _ = HeaderList(head, edits: edits).withPairs { _, _ in 0 }
}

private func checkForwarding(_ head: ResponseHead) {
    for version in [HTTPVersion.http10, .http11] {
        let sent = reread(written { head.write(to: &$0, for: version, keepingAlive: true) }) {
            try ResponseHead(tidy: $0, answering: .other, limits: roomyLimits)
        }
        precondition(sent?.status == head.status && sent?.framing == head.framing(for: version))
    }
    _ = (head.keepAliveTimeout, head.hasEncodedBody, HeaderList(head).withPairs { _, _ in 0 })
}

private struct Decoded: Equatable {
    var data: [UInt8] = []
    var ending: [UInt8]?
    var used = 0
    var isRefused = false

    init(_ input: Bytes, framing: Framing, _ strictness: Strictness, inPiecesOf size: Int) {
        var decoder = BodyDecoder(framing, limits: limits, strictness: strictness)
        var arrived = 0
        while ending == nil, !isRefused {
            var rest = input.first(arrived).after(used)
            let part = try? decoder.next(from: &rest)
            used = arrived - rest.count
            switch part {
            case nil: (isRefused, used) = (true, 0)
            case .data(let piece): data += piece
            case .end(let trailers): ending = written { framing.writeEnd(trailers: trailers, to: &$0) }
            case .needsMore where arrived == input.count: return
            case .needsMore: arrived = min(arrived + size, input.count)
            }
        }
    }
}

/// The head of a request that could be forwarded, and what follows it.
func requestHead(in input: Bytes) -> (head: RequestHead, rest: Bytes)? {
    guard let bytes = section(of: input, limit: limits.headBytes),
        let head = try? RequestHead(bytes, limits: limits), head.method != .connect
    else { return nil }
    return (head, input.after(bytes.count))
}
