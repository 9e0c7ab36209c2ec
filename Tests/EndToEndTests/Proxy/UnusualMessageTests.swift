import Support
import TestSupport
import Testing

/// HTTP/1.1 as some partners and clients speak it.
@Suite struct UnusualMessageTests {
    @Test func trailersAreRepairedAndThoseForOneHopDropped() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    body()
                    send("HTTP/1.1 200 OK\nConnection: x-down\nTransfer-Encoding: chunked\n\n4\r\npaid\r\n"
                         "0\r\nX-Down: 1\nX-Sum : 7\r\n 8\nProxy-Status: a,\r\n pingate\n\n")
                    """#)
            let answer = try lab.gateway(to: origin).tunnel().exchange(
                "POST / HTTP/1.1\r\nHost: a.test\r\nConnection: x-up\r\nTransfer-Encoding: chunked\r\n\r\n"
                    + "0\r\nX-Up: 1\r\nX-Kept: 2\r\n\r\n")
            #expect(answer.body == "paid")
            #expect(answer.trailers == ["X-Sum: 7 8"])
            #expect(try origin.requests().map(\.trailers) == [["X-Kept: 2"]])
        }
    }

    @Test func aLateBodyAfterNoContentAnswersNoOtherRequest() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    if target == "/none": send("HTTP/1.1 204 None\r\nTransfer-Encoding: chunked\r\n\r\n")
                    else: send("0\r\n\r\n" * number); respond("next")
                    """#)
            let wire = try lab.gateway(to: origin).tunnel()
            #expect(try wire.get("/none").fields == [])
            #expect(try wire.get("/next").body == "next")
        }
    }

    @Test func emptyLinesBeforeTheStatusLineAreSkippedAndEndTheConnection() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: #"send("\r\n\n" * number); respond("paid")"#)
            let wire = try lab.gateway(to: origin).tunnel()
            for _ in 1...3 { #expect(try wire.get("/").body == "paid") }
            #expect(try origin.connections().map(\.requests.count) == [2, 1])
        }
    }

    @Test func aBodyEndsWithoutCloseNotifyOnlyWhereTheRuleSaysSo() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    send("HTTP/1.1 200 OK\r\n" + ("Content-Length: 9\r\n" if target == "/short" else "") + "\r\npaid")
                    reset() if target == "/reset" else cut()
                    """#)
            let gateway = try lab.gateway(to: origin)
            #expect(throws: Wire.Cut.self) { try gateway.tunnel().get("/") }
            let detail = try gateway.waitForLog("fault").first?["detail"] as? String
            #expect(detail?.contains("`transport.close_notify: false`") == true)

            let rule = "{connect_to: \(origin.address), transport: {close_notify: false}}"
            #expect(try gateway.reload("hosts: {a.test: \(rule)}"))
            #expect(try gateway.tunnel().get("/").body == "paid")
            #expect(throws: Wire.Cut.self) { try gateway.tunnel().get("/short") }
            #expect((try? gateway.tunnel().get("/reset"))?.status != 200)
            #expect(try lab.scratch.pingate("audit").output.contains("transport.close_notify"))
        }
    }

    @Test func maxForwardsIsCountedDownOnOptionsAndTrace() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin)
            func status(of method: String, _ forwards: String) throws -> Int? {
                try gateway.wire().exchange(
                    "\(method) https://a.test/ HTTP/1.1\r\nHost: a.test\r\nMax-Forwards: \(forwards)\r\n\r\n"
                ).status
            }
            #expect(try status(of: "OPTIONS", "0") == 200)
            #expect(try status(of: "TRACE", "0") == 501)
            #expect(try origin.requests().isEmpty)
            for (method, forwards) in [("OPTIONS", "1"), ("TRACE", "10"), ("GET", "0"), ("OPTIONS", "many")] {
                #expect(try status(of: method, forwards) == 200)
            }
            #expect(try origin.requests().map { $0["Max-Forwards"] } == ["0", "9", "0", "many"])
        }
    }

    @Test func aTunnelToAnyPortCarriesPlainHTTPWhereTheRuleAllowsIt() async throws {
        try await Lab.run { lab in
            let secure = try lab.origin(.init(serving: lab.root.server("up.test", "closed.test")))
            let plain = try lab.origin(nil)
            let gateway = try lab.gateway(
                """
                hosts:
                  "*.test": {connect_to: \(secure.address)}
                  up.test: {upgrade: true}
                  misnamed.test: {upgrade: true}
                  plain.test: {connect_to: \(plain.address), transport: {cleartext: true}}
                """)
            func get(_ target: String) throws -> Message {
                let wire = try gateway.wire()
                #expect(try gateway.connect(target, on: wire).status == 200)
                return try wire.get("/", host: target)
            }
            try gateway.expectRefusal(get("closed.test:8080"), 403, .cleartext)
            try gateway.expectRefusal(gateway.connect("misnamed.test:8443"), 502, .hostnameMismatch)
            #expect(try secure.requests().isEmpty)
            #expect(try get("plain.test:8080").body == "ok")
            #expect(try get("up.test:8443").body == "ok")
            #expect(try gateway.fetch("up.test:8443").body == "ok")
            #expect(try secure.requests().count == 2)
        }
    }
}
