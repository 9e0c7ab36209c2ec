import Support
import TestSupport
import Testing

/// What becomes of callers when the HTTP/2 connection that they share fails.
@Suite struct SharedHTTP2Tests {
    private static func ask(_ gateway: Gateway, _ path: String, fields: String = "") throws -> Wire {
        let wire = try gateway.wire()
        try wire.send("GET https://a.test\(path) HTTP/1.1\r\nHost: a.test\r\n\(fields)\r\n")
        return wire
    }

    @Test func aWholeResponseReachesASlowCallerAfterItsOriginHasClosed() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let caller = try lab.gateway(to: origin).startHTTP2(
                """
                import os, time
                stream = caller.open("/last/250000")
                stream.is_read = False
                caller.wait(lambda: stream.body)
                while not os.path.exists("origin-closed"): time.sleep(0.01)
                caller.resume(stream)
                print(caller.finish(stream).is_whole, len(stream.body))
                """)
            try origin.wait(for: "closed")
            try lab.scratch.write("origin-closed", "")
            #expect(try caller.wait().output.trimmed == "True 250000")
        }
    }

    @Test func aSilentConnectionIsGivenUpThoughItsCallersCancel() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(to: origin)
            #expect(try Self.ask(gateway, "/mute").response().status == 200)
            try Self.ask(gateway, "/echo").resetOnClose()
            _ = try gateway.http2("caller.open('/echo'); caller.wait(lambda: caller.h2.remote_settings)")

            let fault = try #require(gateway.waitForLog("fault").first)
            #expect((fault["detail"] as? String)?.contains("does not answer a PING") == true)
            #expect(try Self.ask(gateway, "/echo").response().status == 200)
            #expect(try origin.events("h2").count == 2)
        }
    }

    @Test func aPaymentOnASilentConnectionFailsAndIsNotSentAgain() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(to: origin, "limits: {ping_timeout: 1s}")
            let wire = try gateway.tunnel()
            #expect(try wire.get("/mute").status == 200)
            let answer = try wire.exchange(
                "POST /echo HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\n\r\nx")
            #expect(answer.line == "HTTP/1.1 504 response-timeout")
            #expect(answer.body.contains("limits.ping_timeout"))
            #expect(try origin.events("h2").count == 1)
        }
    }

    @Test func aSlowOriginThatAnswersPingsKeepsItsRequest() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(to: origin)
            let first = try Self.ask(gateway, "/gather/2")
            try origin.wait(for: "ping")
            #expect(try Self.ask(gateway, "/gather/2").response().body == "together")
            #expect(try first.response().body == "together")
        }
    }

    @Test func aLargeHeadEndsNobodyElsesRequest() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let gateway = try lab.gateway(to: origin)
            let bystander = try Self.ask(gateway, "/gather/2")
            try origin.wait(for: "request")
            let cookie = "Cookie: a=\(String(repeating: "x", count: 70_000 / 6))\r\n"
            #expect(try Self.ask(gateway, "/echo", fields: cookie).response().status == 502)
            #expect(try Self.ask(gateway, "/gather/2").response().body == "together")
            #expect(try bystander.response().body == "together")
        }
    }

    @Test func everyRequestIsSentThoughEachNeedsAConnection() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab, streamLimit: 1)
            let gateway = try lab.gateway(to: origin)
            #expect(try Self.ask(gateway, "/echo").response().status == 200)
            let callers = try (0..<12).map { _ in try Self.ask(gateway, "/never") }
            _ = try withExtendedLifetime(callers) { try origin.wait(for: "request", count: 13) }
            #expect(try origin.events("h2").count == 12)
        }
    }

    @Test func aRequestDoesNotWaitForEverForAnothersDial() async throws {
        try await Lab.run { lab in
            let listener = try lab.origin(nil, script: "wait('never')")
            let gateway = try lab.gateway(
                to: listener, "limits: {connect_timeout: 1s, handshake_timeout: 10m}")
            let callers = try (0..<2).map { _ in try Self.ask(gateway, "/") }
            try withExtendedLifetime(callers) {
                try waitUntil("a second dial") { try listener.connections().count == 2 }
            }
            #expect(try listener.requests().allSatisfy { !$0.line.hasPrefix("GET") })
        }
    }

    @Test func aFieldKeepsItsNeverIndexedMark() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            _ = try lab.gateway(to: origin).http2(
                """
                from hpack import NeverIndexedHeaderTuple as Secret
                caller.get("/echo", [Secret("x-key", "mine"), ("x-plain", "anyone's")])
                """)
            #expect(try origin.events("never-indexed").map(\.fields) == [["x-key"]])
        }
    }

    @Test func interimHeadsAreBoundedInSizeButAContinueStillPasses() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    send(("HTTP/1.1 103 Hints\r\nLink: " + "x" * 30000 + "\r\n\r\n") * 8)
                    send("HTTP/1.1 100 Continue\r\n\r\n"); respond("ok")
                    """#)
            let wire = try Self.ask(lab.gateway(to: origin), "/")
            #expect(try (0..<4).map { _ in try wire.response().status } == [103, 103, 100, 200])
        }
    }
}
