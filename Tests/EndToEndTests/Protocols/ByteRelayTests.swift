import Support
import TestSupport
import Testing

/// A script that answers only once the caller has finished sending.
let answerAfterHalfClose = """
    count = 0
    while text := receive(): count += len(text)
    send(f"{count} bytes\\r\\n" + "x" * (1 << 20)); close()
    """

extension Wire {
    func expectMebibyteAfterHalfClose(sourceLocation: SourceLocation = #_sourceLocation) throws {
        try send("HELLO there\r\n\r\n" + String(repeating: "y", count: 300_000))
        finishSending()
        #expect(try readLine() == "300000 bytes", sourceLocation: sourceLocation)
        #expect(try readToEnd().utf8.count == 1 << 20, sourceLocation: sourceLocation)
        #expect(endedCleanly, sourceLocation: sourceLocation)
    }
}

@Suite struct ByteRelayTests {
    private static let upgrade = "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: "

    @Test func aHalfCloseIsPassedOnAndEveryByteArrives() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.server("a.test"), clientsFrom: lab.root), script: answerAfterHalfClose
            )
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                identities: ["cache": lab.root.issue("cache", as: .client)],
                listening: "{tunnel: \"127.0.0.1:\(port)\", to: \"a.test:6380\"}",
                "hosts: {a.test: {connect_to: \(origin.address), protocol: bytes, identity: cache}}")
            try gateway.tunnel("a.test:6380").expectMebibyteAfterHalfClose()
            try Wire(port: port).expectMebibyteAfterHalfClose()
            #expect(try origin.connections().map(\.client) == ["cache", "cache"])
        }
    }

    @Test func aTunnelListenerResetsItsCallerWhenTheOriginFails() async throws {
        try await Lab.run { lab in
            let impostor = try lab.origin(.init(serving: lab.root.server("a.test"), clientsFrom: lab.root))
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                identities: ["cache": lab.root.issue("cache", as: .client)],
                listening: "{tunnel: \"127.0.0.1:\(port)\", to: \"a.test:6380\"}",
                "hosts: {a.test: {connect_to: \(impostor.address), identity: cache, pins: {leaf: [\(lab.root.certificate.pin)]}}}"
            )
            let wire = try Wire(port: port)
            try? wire.send("AUTH secret\r\n")
            #expect(try wire.readToEnd().isEmpty)
            #expect(try gateway.violations(atLeast: 1).map(\.kind) == ["pin-mismatch"])
            #expect(try impostor.sawNothing())
        }
    }

    @Test func aTunnelListenerPassesOnAResetAsAReset() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "send('part'); reset()")
            let port = try lab.reservePort()
            _ = try lab.gateway(
                listening: "{tunnel: \"127.0.0.1:\(port)\", to: \"a.test:6380\"}",
                "hosts: {a.test: {connect_to: \(origin.address)}}")
            let wire = try Wire(port: port)
            try wire.send("GO now\r\n\r\n")
            #expect(try wire.readToEnd() == "part")
            #expect(!wire.endedCleanly)
        }
    }

    @Test func aSlowReaderHoldsBackTheOriginAndACutIsNotAnEnd() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "flood(60 << 20); cut()")
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \(origin.address), protocol: bytes}}")
            let wire = try gateway.tunnel()
            try wire.send("GO now\r\n\r\n")
            #expect(try origin.note("stalled") < 30 << 20)
            var total = 0
            while case let count = try wire.receive().count, count > 0 { total += count }
            #expect(total == 60 << 20)
            #expect(!wire.endedCleanly)
        }
    }

    @Test func aWebSocketCarriesBytesUntilAReloadRefusesIt() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    send("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nfirst")
                    while text := receive(): send(text.upper())
                    """#)
            let gateway = try lab.gateway(to: origin)
            let wire = try gateway.tunnel()
            let answer = try wire.exchange(Self.upgrade + "websocket\r\n\r\n")
            #expect(answer.status == 101)
            #expect(answer["Upgrade"] == "websocket")
            #expect(try wire.read(count: 5) == "first")
            try wire.send("ping")
            #expect(try wire.read(count: 4) == "PING")
            #expect(try gateway.reload("hosts: {a.test: {action: deny}}"))
            #expect(try wire.readToEnd().isEmpty)
            #expect(!wire.endedCleanly)
            #expect(try gateway.violations(atLeast: 1).map(\.kind) == ["denied"])
        }
    }

    @Test func noOtherUpgradeIsOfferedOrAccepted() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: #"send("HTTP/1.1 101 Go\r\nUpgrade: h2c\r\n\r\n")"#)
            let answer = try lab.gateway(to: origin).tunnel().exchange(Self.upgrade + "h2c\r\n\r\n")
            #expect(answer.line == "HTTP/1.1 502 bad-response")
            #expect(try origin.requests().first?["Upgrade"] == nil)
        }
    }
}
