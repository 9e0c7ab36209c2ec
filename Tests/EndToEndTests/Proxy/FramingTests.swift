import Support
import TestSupport
import Testing

/// Whatever two parsers might read differently goes no further.
struct FramingTests {
    static let ambiguousFields = [
        "Content-Length: 4\r\nTransfer-Encoding: chunked", "Content-Length: 4\r\nContent-Length: 5",
        "Content-Length: 4, 5", "Content-Length: +4", "Content-Length: -1", "Content-Length: 0x4",
        "Content-Length:",
        "Content-Length: 18446744073709551620", "Content-Length : 4", "Transfer-Encoding : chunked",
        "Transfer-Encoding: chunked, chunked", "Transfer-Encoding: chunked\r\nTransfer-Encoding: identity",
        "Transfer-Encoding: \u{B}chunked", "X: a\r\n Transfer-Encoding: chunked", "X: a\rContent-Length: 4",
        "X: a\nContent-Length: 4", "X: a\0b", ": empty", "No colon",
    ]

    @Test func anAmbiguousRequestGets400AndTheConnectionEnds() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin)
            let heads =
                Self.ambiguousFields.map { "HTTP/1.1\r\nHost: a.test\r\n\($0)" } + [
                    "HTTP/1.1\r\nHost: a.test\r\nHost: a.test", "HTTP/1.1\r\nAccept: */*",
                    " HTTP/1.1\r\nHost: a.test",
                    "HTTP/1.0\r\nHost: a.test\r\nTransfer-Encoding: chunked", "HTTP/1.1\r\n Host: a.test",
                ]
            let smuggled = "0\r\n\r\nGET https://a.test/smuggled HTTP/1.1\r\nHost: a.test\r\n\r\n"
            for head in heads {
                for (wire, target) in try [(gateway.tunnel(), "/"), (gateway.wire(), "https://a.test/")] {
                    let answer = try wire.exchange("POST \(target) \(head)\r\n\r\n\(smuggled)")
                    try #require(answer.status == 400, "\(head.debugDescription) gave \(answer)")
                    #expect(try wire.readToEnd().isEmpty)
                }
            }
            #expect(try origin.connections().allSatisfy { $0.bytesReceived == 0 })
        }
    }

    @Test func aBadChunkEndsTheRequestWithoutCompletingIt() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "body(); raise AssertionError('the request looked whole')")
            let gateway = try lab.gateway(to: origin)
            for chunk in [
                "zz\r\n", "0x2\r\nab\r\n", "2\nab\r\n", "2\r\nabc\r\n", "2;\n\r\nab\r\n",
                "10000000000000002\r\nab\r\n",
            ] {
                let wire = try gateway.tunnel()
                let answer = try wire.exchange(
                    "POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n\(chunk)0\r\n\r\n")
                try #require(answer.status == 400, "\(chunk.debugDescription) gave \(answer)")
                #expect(try wire.readToEnd().isEmpty)
            }
            try waitUntil("the origin to be cut off") {
                try origin.connections().allSatisfy { $0.bytesReceived == 0 || !$0.isOpen }
            }
        }
    }

    @Test func connectionCannotStripTheFieldsThatFrameARequest() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let inner = "GET /smuggled HTTP/1.1\r\nHost: a.test\r\n\r\n"
            let answer = try lab.gateway(to: origin).tunnel().exchange(
                "POST / HTTP/1.1\r\nHost: a.test\r\nConnection: Content-Length, Host\r\n"
                    + "Content-Length: \(inner.utf8.count)\r\n\r\n\(inner)")
            #expect(answer.status == 400 || answer.body == inner)
            #expect(
                try origin.requests().allSatisfy { $0.line == "POST / HTTP/1.1" && $0["Host"] == "a.test" })
        }
    }

    @Test func theBodyOfARefusedRequestIsNeverReadAsARequest() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let wire = try lab.gateway(to: origin).wire()
            let inner = "GET https://a.test/smuggled HTTP/1.1\r\nHost: a.test\r\n\r\n"
            let answer = try wire.exchange(
                "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\nContent-Length: \(inner.utf8.count)\r\n\r\n\(inner)"
            )
            wire.finishSending()
            #expect(answer.status == 403)
            #expect(try wire.readToEnd().isEmpty)
            #expect(try origin.connections().isEmpty)
        }
    }

    @Test func anAmbiguousResponseGets502() async throws {
        try await Lab.run { lab in
            let heads = [
                "HTTP/1.1 200 OK\r\nContent-Length: 4\r\nContent-Length: 5",
                "HTTP/1.1 200 OK\r\nContent-Length: +5",
                "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked",
                "HTTP/1.1 200 OK\r\nX: a\rContent-Length: 5",
                "HTTP/1.1 2000 OK", "SSH-2.0-OpenSSH", "HTTP/1.1 101 Switching Protocols\r\nUpgrade: unasked",
                "HTTP/1.1 200 OK\r\nX: " + String(repeating: "x", count: 1 << 20),
            ]
            let origin = try lab.origin(script: #"send(body() + "\r\n\r\n0\r\n\r\n"); close()"#)
            let gateway = try lab.gateway(to: origin)
            for head in heads {
                let answer = try gateway.tunnel().exchange(
                    "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: \(head.utf8.count)\r\n\r\n\(head)")
                #expect(answer.status == 502, "\(head.quoted) gave \(answer.line)")
                #expect(answer["Proxy-Status"] != nil, "\(head.quoted) gave \(answer.line)")
            }
        }
    }

    @Test func aHeadPastALimitIsRefusedWithoutWaitingForItsEnd() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin, "limits: {header_bytes: 4096, header_count: 20}")
            let start = "GET / HTTP/1.1\r\nHost: a.test\r\n"
            #expect(
                try gateway.tunnel().exchange(start + "X: " + String(repeating: "x", count: 5000)).status
                    == 431)
            #expect(
                try gateway.tunnel().exchange(start + String(repeating: "X: x\r\n", count: 20) + "\r\n")
                    .status == 431)
            #expect(try origin.requests().isEmpty)
            #expect(
                try gateway.tunnel().exchange(start + String(repeating: "X: x\r\n", count: 19) + "\r\n")
                    .status == 200)
        }
    }
}
