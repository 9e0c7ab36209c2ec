import Glibc
import Support
import TestSupport
import Testing

/// A stream that is cut never ends as a whole one does.
@Suite struct CutTests {
    private static let upgrade =
        "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

    /// The gateway, and a caller's connection to a `tunnel` listener of it.
    private static func tunnel(in lab: Lab, to origin: Origin, _ yaml: String = "") throws -> (Gateway, Wire)
    {
        let port = try lab.reservePort()
        let gateway = try lab.gateway(
            listening: "{tunnel: \"127.0.0.1:\(port)\", to: \"a.test:443\"}",
            "hosts: {a.test: {connect_to: \(origin.address)}}\n\(yaml)")
        return (gateway, try Wire(port: port))
    }

    @Test func aResetThatAWriteFindsFirstIsStillPassedOn() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "wait('full'); send('part'); reset()")
            let (_, wire) = try Self.tunnel(in: lab, to: origin)
            try wire.send("GO now\r\n\r\n")
            while wire.hasRoom(withinSeconds: 1) { try wire.send(String(repeating: "x", count: 16384)) }
            try origin.release("full")
            _ = try wire.readToEnd()
            #expect(!wire.endedCleanly)
        }
    }

    @Test(arguments: ["protocol: bytes", "mode: passthrough"])
    func anOriginsResetReachesATLSCallerAsAReset(rule: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "send('part'); wait('read'); reset()")
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \(origin.address), \(rule)}}")
            let wire = try gateway.tunnel(trusting: rule.hasPrefix("mode") ? "root.pem" : "ca.pem")
            try wire.send("GO now\r\n\r\n")
            #expect(try wire.read(count: 4) == "part")
            try origin.release("read")
            #expect(try wire.readToEnd().isEmpty)
            #expect(wire.wasReset)
        }
    }

    @Test func aResetCrossesAListenersOwnTLS() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script:
                    #"send("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"); receive(); reset()"#
            )
            let port = try lab.reservePort()
            _ = try lab.gateway(
                listening: "{proxy: \"127.0.0.1:\(port)\", tls: true}",
                "hosts: {a.test: {connect_to: \(origin.address)}}")
            let wire = try Wire(port: port)
            try wire.startTLS(serverName: nil, anchors: lab.scratch["ca.pem"])
            #expect(try wire.exchange(Self.upgrade).status == 101)
            try wire.send("more")
            #expect(try wire.readToEnd().isEmpty)
            #expect(wire.wasReset)
        }
    }

    @Test func aListenersOwnTLSLetsARequestWaitOutItsResponseTimeout() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "wait('never')")
            let port = try lab.reservePort()
            _ = try lab.gateway(
                listening: "{proxy: \"127.0.0.1:\(port)\", tls: true}",
                """
                limits: {idle_timeout: 1s, stream_timeout: 1s}
                hosts: {a.test: {connect_to: \(origin.address), limits: {response_timeout: 2s}}}
                """)
            let wire = try Wire(port: port)
            try wire.startTLS(serverName: nil, anchors: lab.scratch["ca.pem"])
            #expect(try wire.exchange("GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n").status == 504)
        }
    }

    @Test func anUpgradeThatIsGivenUpReachesItsOriginAsAReset() async throws {
        try await Lab.run { lab in
            let script = """
                try: receive()
                except ConnectionResetError: note('reset', 1)
                else: note('reset', 0)
                """
            let origin = try lab.origin(nil, script: script)
            let gateway = try lab.gateway(
                """
                limits: {response_timeout: 1s}
                hosts: {a.test: {connect_to: \(origin.address), transport: {cleartext: true}}}
                """)
            #expect(try gateway.wire().exchange(Self.upgrade.replacing("https", with: "http")).status == 504)
            #expect(try origin.note("reset") == 1)
        }
    }

    @Test(arguments: [SIGTERM, SIGKILL])
    func theEndOfTheGatewayIsNoEndOfAStream(signal: Int32) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script:
                    #"send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"); wait('never')"#
            )
            let (gateway, relayed) = try Self.tunnel(in: lab, to: origin, "limits: {drain_timeout: 200ms}")
            let unframed = try gateway.wire()
            try unframed.send("GET https://a.test/ HTTP/1.0\r\n\r\n")
            try relayed.send("GO now\r\n\r\n")
            for wire in [unframed, relayed] { #expect(try wire.head().status == 200) }

            let proxy = try #require(gateway.log("serving").first?["proxy_pid"] as? Int)
            if signal == SIGKILL { kill(pid_t(proxy), SIGKILL) } else { try gateway.stop() }
            for wire in [unframed, relayed] {
                _ = try wire.readToEnd()
                #expect(wire.wasReset)
            }
        }
    }

    @Test func anErrorAlertThatCallsItselfAWarningIsNoCloseNotify() async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            let port = try lab.reservePort()
            let origin = try Subprocess(
                [
                    Project.root.resolving(".tools/bin/python").text,
                    Project.root.resolving("Tests/Peers/alerting_origin.py").text, "\(port)",
                    lab.file(served.chainPEM + served.keyPEM),
                ], in: lab.scratch.path)
            try origin.waitWhileRunning(for: "the origin to listen") { origin.output.contains("ready") }
            let wire = try lab.gateway("hosts: {a.test: {connect_to: 127.0.0.1:\(port)}}").wire()
            #expect(throws: Wire.Cut.self) { try wire.get("https://a.test/") }
        }
    }

    @Test func aDrainLetsABusyConnectionMakeOneMoreRequest() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    if target == "/slow": send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\no"); wait("draining"); send("k")
                    else: respond("ok")
                    """#)
            let gateway = try lab.gateway(to: origin)
            let wire = try gateway.tunnel()
            try wire.send("GET /slow HTTP/1.1\r\nHost: a.test\r\n\r\n")
            let head = try wire.head()
            #expect(head["Connection"] == nil)
            gateway.process?.send(signal: SIGTERM)
            try waitUntil("the listener to close") { (try? gateway.wire()) == nil }
            try origin.release("draining")
            #expect(try wire.withBody(head).body == "ok")

            let last = try wire.get("/")
            #expect(last.body == "ok")
            #expect(last["Connection"] == "close")
        }
    }
}
