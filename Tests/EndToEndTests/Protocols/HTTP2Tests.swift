import Foundation
import Support
import TestSupport
import Testing

@Suite struct HTTP2Tests {
    @Test(arguments: [true, false]) func eachSideChoosesItsOwnVersion(originSpeaksHTTP2: Bool) async throws {
        try await Lab.run { lab in
            let modern = originSpeaksHTTP2 ? try HTTP2Origin(in: lab) : nil
            let gateway = try modern.map { try lab.gateway(to: $0) } ?? lab.gateway(to: lab.origin())
            var generator = SeededGenerator(seed: 2)
            let body = (0..<1_000_000).map { _ in UInt8.random(in: 0...255, using: &generator) }
            try lab.scratch.write("body", bytes: body)
            for version in ["1.1", "2"] {
                let outcome = try gateway.curl(
                    "--http\(version)", "-HExpect:", "--data-binary", "@body", "-w%{stderr}%{http_version}",
                    "https://a.test/echo")
                #expect(outcome.errors == version)
                #expect(outcome.outputBytes.sha256 == body.sha256)
            }
            #expect(try modern?.events("h2").count ?? 1 == 1)
            #expect(try modern?.events("http/1.1").count ?? 0 == 0)
        }
    }

    @Test func callersShareOneConnectionAndHostsNeverDo() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(to: origin)
            let wires = try (0..<20).map { _ in try gateway.wire() }
            for wire in wires {
                try wire.send("GET https://a.test/gather/20 HTTP/1.1\r\nHost: a.test\r\n\r\n")
            }
            #expect(try wires.allSatisfy { try $0.response().body == "together" })
            #expect(try origin.events("h2").count == 1)
            #expect(try gateway.fetch("b.test:443").status == 200)
            #expect(try origin.events("h2").count == 2)
        }
    }

    @Test func trailersTravelBothWaysAndHopFieldsDoNot() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(to: origin)
            let answer = try gateway.tunnel().exchange(
                "POST /echo HTTP/1.1\r\nHost: a.test\r\nConnection: X-Hop\r\nX-Hop: 1\r\nX-Kept: 2\r\nTE: trailers\r\n"
                    + "Proxy-Authorization: Basic eDp5\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nX-Sum: 7\r\n\r\n"
            )
            #expect(answer.body == "hi")
            #expect(answer.trailers == ["x-sum: 7"])
            #expect(
                try origin.events("request").first?.fields == [
                    ":method: POST", ":scheme: https", ":authority: a.test", ":path: /echo", "x-kept: 2",
                    "te: trailers",
                ])
            let code = """
                stream = caller.open("/echo", method="POST")
                caller.h2.send_data(stream.number, b"hi")
                caller.h2.send_headers(stream.number, [("grpc-status", "5")], end_stream=True)
                print(caller.finish(stream).trailers)
                """
            #expect(try gateway.http2(code) == "['grpc-status: 5']")
        }
    }

    @Test func aStalledStreamHoldsBackItsOriginAndNoOtherStream() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let code = """
                slow = caller.open("/flood/2000000")
                slow.is_read = False
                caller.wait(lambda: slow.body)
                print(len(caller.get("/flood/4000000").body))
                caller.resume(slow)
                print(len(caller.finish(slow).body), slow.is_whole)
                """
            #expect(try lab.gateway(to: origin).http2(code) == "4000000\n2000000 True")
            #expect(try origin.events("sent").map(\.path) == ["/flood/4000000", "/flood/2000000"])
            #expect(try origin.events("h2").count == 1)
        }
    }

    @Test func anOriginThatTakesNoBodyHoldsBackItsCaller() async throws {
        try await Lab.run { lab in
            let code = """
                stream, sent = caller.open("/deaf", method="POST"), 0
                for _ in range(40):
                    while room := min(caller.h2.local_flow_control_window(stream.number), 16384):
                        caller.h2.send_data(stream.number, b"x" * room)
                        sent += room
                    assert caller.get("/echo").status == 200
                print(sent)
                """
            let sent = try #require(Int(lab.gateway(to: HTTP2Origin(in: lab)).http2(code)))
            #expect((65536...(1 << 20)).contains(sent))
        }
    }

    @Test(arguments: ["/refuse", "/leave"]) func aRequestThatWasTurnedAwayIsSentAgainWhole(path: String)
        async throws
    {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let body = String(repeating: "0123456789", count: 20_000)
            let answer = try lab.gateway(to: origin).tunnel().exchange(
                "POST \(path) HTTP/1.1\r\nHost: a.test\r\nContent-Length: \(body.count)\r\n\r\n\(body)")
            #expect(answer.status == 200)
            #expect(answer.body.count == body.count)
            #expect(answer.body.hasPrefix(body))
            #expect(try origin.events("request").count == 2)
        }
    }

    @Test func noPaymentIsLostOrDoubledWhenNginxRetiresItsConnections() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let nginx = try lab.nginx(
                serving: lab.root.server("a.test"),
                "listen 127.0.0.1:\(port) ssl http2; keepalive_requests 7;")
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \"127.0.0.1:\(port)\"}}")
            let outcome = try gateway.curl(
                "-Z", "--parallel-max", "30", "--no-globoff", "-dpay", "-o/dev/null", "-w%{http_code}\n",
                "https://a.test/[1-200]")
            #expect(outcome.output == String(repeating: "200\n", count: 200), "\(outcome.errors)")
            let lines = try nginx.requests().map(\.line)
            #expect(lines.sorted() == (1...200).map { "POST /\($0) HTTP/2.0" }.sorted())
        }
    }

    @Test func anOriginOrARuleCanInsistOnHTTP1() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(
                "hosts: {\"*.test\": {connect_to: \(origin.address)}, b.test: {http2: false}}")
            #expect(try gateway.fetch("b.test:443").body == "old")
            #expect(try origin.events("h2").isEmpty)
            #expect(try gateway.curl("https://a.test/http1").output == "old")
            #expect(try origin.events("h2").count == 1)
        }
    }

    @Test func aResetReachesTheOtherSide() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(to: origin)
            #expect(throws: Wire.Cut.self) { try gateway.tunnel().get("/reset") }
            let code = """
                cut = caller.get("/reset")
                print(cut.is_whole, cut.reset, cut.body.decode())
                stream = caller.open("/hang")
                caller.wait(lambda: stream.body)
                caller.h2.reset_stream(stream.number, 8)
                print(caller.get("/echo").status)
                """
            #expect(try gateway.http2(code) == "False 2 part\n200")
            #expect(try origin.wait(for: "reset").map(\.number) == [8])
        }
    }

    @Test func aResetThatNamesNoErrorStillCancels() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let code = """
                stream = caller.open("/hang")
                caller.wait(lambda: stream.body)
                caller.h2.reset_stream(stream.number, 0)
                print(caller.get("/echo").status)
                """
            #expect(try lab.gateway(to: origin).http2(code) == "200")
            #expect(try origin.wait(for: "reset").map(\.number) == [8])
        }
    }

    /// Flow control does not cover heads, so each one that is passed on may have to be held.
    @Test func aFloodOfInterimResponsesIsNotPassedOn() async throws {
        try await Lab.run { lab in
            let wire = try lab.gateway(to: HTTP2Origin(in: lab)).tunnel()
            var statuses = [try wire.get("/hints/500").status]
            while statuses.last == 103 { statuses.append(try wire.response().status) }
            #expect(statuses.count == 33)
            #expect(statuses.last == 200)
        }
    }

    @Test func aStreamWhoseOriginAnswersAndNeverTakesTheBodyIsReset() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let wire = try lab.gateway(to: origin, "limits: {stream_timeout: 1s}").tunnel()
            let body = String(repeating: "x", count: 70_000)
            let answer = try wire.exchange(
                "POST /early HTTP/1.1\r\nHost: a.test\r\nContent-Length: \(body.count)\r\n\r\n\(body)")
            #expect(answer.status == 200)
            #expect(try origin.wait(for: "reset").map(\.number) == [8])
        }
    }

    @Test func aFloodOfResetsEndsTheConnection() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: HTTP2Origin(in: lab))
            let code = """
                for _ in range(900):
                    caller.h2.reset_stream(caller.open("/hang").number, 8)
                caller.wait(lambda: caller.goaway is not None)
                print(caller.goaway)
                """
            #expect(try gateway.http2(code) == "11")
            #expect(try gateway.waitForLog("fault").first?["fault"] as? String == "too-many-requests")
            #expect(try gateway.curl("-dstill", "https://a.test/echo").output == "still")
        }
    }

    @Test func whatCouldMisleadAnOriginNeverReachesIt() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin, "limits: {header_bytes: 4096, header_count: 20}")
            let code = #"""
                def outcome(*arguments, **options):
                    stream = caller.get(*arguments, **options)
                    return stream.status or ("reset" if stream.reset else "closed")
                print(outcome("/", host="b.test"), outcome("https://b.test/"))
                print(outcome("/", [("x", "1\r\nHost: b.test")]), outcome("/ HTTP/1.1"))
                print(outcome("/", [("transfer-encoding", "chunked")]), outcome("/", [("content-length", "5")]))
                print(outcome("/", [("x", "y" * 5000)]), outcome("/", [(f"x{n}", "y") for n in range(30)]))
                print(outcome("/", [("x", "y" * 3000)] * 100))
                """#
            #expect(try gateway.http2(code) == "421 reset\n400 reset\nreset reset\n431 431\nclosed")
            try gateway.stop()
            #expect(try origin.sawNothing())
            #expect(try gateway.violations().map(\.kind) == ["host-fronting"])
        }
    }

    @Test func aRefusedRequestMayFinishAShortBodyButNotALongOne() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let code = """
                for frames in (2, 200):
                    stream = caller.finish(caller.open("/", host="b.test", method="POST"))
                    for _ in range(frames):
                        caller.wait(lambda: stream.reset is not None or caller.h2.local_flow_control_window(stream.number) > 16384)
                        if stream.reset is None: caller.h2.send_data(stream.number, b"x" * 16384)
                    caller.get("/", host="b.test")
                    print(stream.status, stream.reset)
                """
            #expect(try lab.gateway(to: origin).http2(code) == "421 None\n421 0")
            #expect(try origin.requests().isEmpty)
        }
    }

    @Test func aReloadEndsAStreamThatItRefuses() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(to: origin)
            let caller = try gateway.startHTTP2(
                "stream = caller.get('/hang')\nprint(stream.reset, caller.get('/').status)")
            try origin.wait(for: "request")
            #expect(try gateway.reload("hosts: {a.test: {action: deny}}"))
            #expect(try caller.wait().output == "2 403\n")
            #expect(try origin.events("request").count == 1)
        }
    }

    @Test func aDrainLetsOpenStreamsFinish() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "note('asked'); wait('go'); respond('late')")
            let gateway = try lab.gateway(to: origin)
            let curl = try Subprocess(
                [
                    "curl", "-sS", "--http2", "-x127.0.0.1:\(gateway.port)", "--cacert", "ca.pem",
                    "https://a.test/",
                ],
                in: lab.scratch.path)
            try origin.note("asked")
            gateway.process?.send(signal: SIGTERM)
            try waitUntil("the listener to close") { (try? gateway.wire()) == nil }
            try origin.release("go")
            #expect(try curl.wait().output == "late")
            #expect(try gateway.process?.wait().status == 0)
            #expect(gateway.log("drain-timeout").isEmpty)
        }
    }
}
