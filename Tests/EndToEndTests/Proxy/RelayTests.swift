import Support
import TestSupport
import Testing

/// What goes in at one end comes out at the other, as it comes.
struct RelayTests {
    @Test func onlyHopByHopFieldsAreTouched() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    send("HTTP/1.1 299 Odd Reason\r\nset-COOKIE: a=1\r\nConnection: X-Hop\r\nX-Hop: 1\r\n"
                         "Keep-Alive: timeout=5\r\nSet-Cookie: b=\xe9\r\nContent-Length: 2\r\n\r\n\x00\xff")
                    """#)
            let kept = [
                "Host: a.test", "x-MiXed: one", "Accept: */*", "X-Mixed: tw\u{E9},  three",
                "Authorization: Basic eA==",
            ]
            let dropped = [
                "Connection: keep-alive, X-Hop", "X-Hop: 1", "Proxy-Authorization: Basic eA==",
                "Proxy-Connection: keep-alive",
            ]
            let line = "PROPFIND /a//b/../%2e%2E/c;d?e=%zz&f=+ HTTP/1.1"
            let answer = try lab.gateway(to: origin).tunnel().exchange(
                ([line] + kept + dropped + ["", ""]).joined(separator: "\r\n"))
            #expect(try origin.requests().map { [$0.line] + $0.fields } == [[line] + kept])
            #expect(answer.line == "HTTP/1.1 299 Odd Reason")
            #expect(answer.body == "\0\u{FF}")
            #expect(answer.fields == ["set-COOKIE: a=1", "Set-Cookie: b=\u{E9}", "Content-Length: 2"])
        }
    }

    @Test func pipelinedRequestsAreAnsweredInOrderHoweverTheyAreSplit() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: lab.origin(script: "respond(target + body())"))
            let requests =
                "GET /1 HTTP/1.1\r\nHost: a.test\r\n\r\nPOST /2 HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3\r\n\r\nabc"
                + "PUT /3 HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nde\r\n0\r\n\r\n"
                + "GET /4 HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n"
            for size in [1, 7, 1000] {
                let wire = try gateway.tunnel()
                let bytes = Array(requests.utf8)
                for start in stride(from: 0, to: bytes.count, by: size) {
                    try wire.send(bytes: Array(bytes[start...].prefix(size)))
                }
                #expect(try (1...4).map { _ in try wire.response().body } == ["/1", "/2abc", "/3de", "/4"])
                #expect(try wire.readToEnd().isEmpty)
                #expect(wire.endedCleanly)
            }
        }
    }

    @Test func chunksAndTrailersGoBothWays() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    body()
                    send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: Digest\r\n\r\n"
                         "A;note=1\r\n0123456789\r\n003\r\n0\r\n\r\n0\r\nDigest: down\r\n\r\n")
                    """#)
            let wire = try lab.gateway(to: origin).tunnel()
            for _ in 1...2 {
                let answer = try wire.exchange(
                    "POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: Chunked\r\n\r\n2;x=\"y\"\r\nup\r\n0\r\nDigest: up\r\n\r\n"
                )
                #expect(answer.body == "01234567890\r\n")
                #expect(answer.trailers == ["Digest: down"])
            }
            #expect(
                try origin.requests().map { [$0.body] + $0.trailers } == [
                    ["up", "Digest: up"], ["up", "Digest: up"],
                ])
        }
    }

    @Test func responsesWithoutABodyKeepTheirLengthAndTheConnection() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    heads = {"/length": "200 OK\r\nContent-Length: 5", "/chunked": "200 OK\r\nTransfer-Encoding: chunked",
                             "/304": "304 Not Modified\r\nContent-Length: 5", "/204": "204 No Content"}
                    send(f"HTTP/1.1 {heads[target]}\r\n\r\n") if target in heads else respond("ok")
                    """#)
            let gateway = try lab.gateway(to: origin)
            let wire = try gateway.tunnel()
            for (request, length) in [
                ("HEAD /length", "5"), ("HEAD /chunked", nil), ("GET /304", "5"), ("GET /204", nil),
            ] {
                try wire.send("\(request) HTTP/1.1\r\nHost: a.test\r\n\r\n")
                #expect(try wire.head()["Content-Length"] == length)
            }
            #expect(try wire.get("/").body == "ok")
            #expect(try origin.connections().count == 1)

            let refused = try gateway.wire()
            try refused.send("HEAD http://a.test/ HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n")
            #expect(try refused.head().status == 403)
            #expect(try refused.readToEnd().isEmpty)
        }
    }

    @Test func interimResponsesPassAndTheOriginDecidesOnExpect() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    if target == "/no": respond("too large", 413); receive(); cut()
                    send("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n")
                    respond(body())
                    """#)
            let gateway = try lab.gateway(to: origin)
            let wire = try gateway.tunnel()
            let rest = "HTTP/1.1\r\nHost: a.test\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n"
            #expect(try wire.exchange("PUT /yes \(rest)")["Link"] == "</a>")
            #expect(try wire.response().status == 100)
            #expect(try wire.exchange("data").body == "data")
            #expect(try wire.exchange("PUT /no \(rest)").status == 413)
            #expect(
                try gateway.curl("-H", "Expect: 100-continue", "--data", "more", "https://a.test/").output
                    == "more")
        }
    }

    @Test func aBodyEndedByCloseArrivesWholeAndAnOldClientGetsNoChunks() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    if target == "/chunked":
                        send("HTTP/1.1 103 Hint\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
                    else: send("HTTP/1.0 200 OK\r\n\r\n" + "x" * 100000); close()
                    """#)
            let gateway = try lab.gateway(to: origin)
            #expect(try gateway.tunnel().get("/").body.count == 100_000)
            let outcome = try gateway.curl("https://a.test/", "https://a.test/")
            #expect(outcome.status == 0)
            #expect(outcome.output.count == 200_000)
            let answer = try gateway.tunnel().exchange("GET /chunked HTTP/1.0\r\nHost: a.test\r\n\r\n")
            #expect(answer.status == 200)
            #expect(answer["Transfer-Encoding"] == nil)
            #expect(answer.body == "ok")
        }
    }

    @Test func aCutResponseNeverLooksComplete() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    chunked = "Transfer-Encoding: chunked\r\n\r\n4\r\nsome\r\n"
                    send("HTTP/1.1 200 OK\r\n" + {"/length": "Content-Length: 9\r\n\r\nsome", "/chunked": chunked,
                         "/trailer": chunked + "0\r\n", "/garbled": chunked + "zz\r\n", "/close": "\r\nsome"}[target])
                    cut() if target == "/close" else close()
                    """#)
            let gateway = try lab.gateway(to: origin)
            for target in ["/length", "/chunked", "/trailer", "/garbled", "/close"] {
                for version in ["1.1", "1.0"] {
                    for (wire, url) in try [
                        (gateway.tunnel(), target), (gateway.wire(), "https://a.test\(target)"),
                    ] {
                        do {
                            let answer = try wire.exchange(
                                "GET \(url) HTTP/\(version)\r\nHost: a.test\r\n\r\n")
                            #expect(answer.status == 502, "\(url) over HTTP/\(version) gave \(answer)")
                        } catch is Wire.Cut {}
                    }
                }
                #expect(try gateway.curl("--fail", "https://a.test\(target)").status != 0, "\(target)")
            }
        }
    }

    @Test(arguments: ["Content-Length: 9\r\n\r\nsome", "Transfer-Encoding: chunked\r\n\r\n4\r\nsome\r\n"])
    func aCutRequestNeverLooksComplete(framing: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "note('began'); body(); send('whole')")
            let wire = try lab.gateway(to: origin).tunnel()
            try wire.send("POST /pay HTTP/1.1\r\nHost: a.test\r\n\(framing)")
            try origin.note("began")
            wire.finishSending()
            try waitUntil("the origin to be cut off") { try origin.connections().map(\.isOpen) == [false] }
            let answer = try wire.readToEnd()
            #expect(answer.isEmpty || answer.hasPrefix("HTTP/1.1 400"), "\(answer)")
        }
    }

    /// The origin sends no event until the one before has arrived, so nothing can be held back.
    @Test(arguments: [true, false])
    func eachSmallEventIsDeliveredAsItComes(isChunked: Bool) async throws {
        try await Lab.run { lab in
            let framing = isChunked ? "Transfer-Encoding: chunked" : "Content-Length: 30"
            let origin = try lab.origin(
                script: #"""
                    send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\#(framing)\r\n\r\n")
                    for event in range(3):
                        wait(event)
                        send(f"\#(isChunked ? #"a\r\n"# : "")data: 0{event}\n\n\#(isChunked ? #"\r\n"# : "")")
                    """#)
            let wire = try lab.gateway(to: origin).tunnel()
            try wire.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
            #expect(try wire.head().status == 200)
            for event in 0..<3 {
                try origin.release("\(event)")
                #expect(try (isChunked ? wire.chunk() : wire.read(count: 10)) == "data: 0\(event)\n\n")
            }
        }
    }

    @Test func aRequestStreamsWhileItsResponseDoes() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    send("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n")
                    for _ in range(3): send(receive().upper())
                    """#)
            let wire = try lab.gateway(to: origin).tunnel()
            try wire.send("POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3\r\n\r\n")
            #expect(try wire.head().status == 200)
            for letter in ["a", "b", "c"] {
                try wire.send(letter)
                #expect(try wire.read(count: 1) == letter.uppercased())
            }
        }
    }

    /// More than the kernel's buffers on both connections could hold.
    static let flood = 96 << 20

    @Test func aCallerThatStopsReadingStopsTheOrigin() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script:
                    #"send("HTTP/1.1 200 OK\r\nContent-Length: \#(Self.flood)\r\n\r\n"); flood(\#(Self.flood))"#
            )
            let wire = try lab.gateway(to: origin).tunnel()
            try wire.send("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n")
            #expect(try origin.note("stalled") < Self.flood)
            #expect(try wire.head().status == 200)
            var received = 0
            while case let count = try wire.receive().count, count > 0 { received += count }
            #expect(received == Self.flood)
        }
    }

    @Test func anOriginThatStopsReadingStopsTheCaller() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: """
                    wait("read")
                    count = 0
                    while count < \(Self.flood): count += len(receive() or cut())
                    respond(str(count))
                    """)
            let wire = try lab.gateway(to: origin).tunnel()
            try wire.send("PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: \(Self.flood)\r\n\r\n")
            let block = [UInt8](repeating: 0x78, count: 1 << 14)
            var wasStopped = false
            for _ in 0..<Self.flood / block.count {
                if !wasStopped, !wire.hasRoom(withinSeconds: 1) {
                    wasStopped = true
                    try origin.release("read")
                }
                try wire.send(bytes: block)
            }
            try #require(wasStopped)
            #expect(try wire.response().body == "\(Self.flood)")
        }
    }
}
