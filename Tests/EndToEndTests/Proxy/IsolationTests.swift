import Glibc
import Support
import TestSupport
import Testing

/// What one caller or partner does is not felt by another.
@Suite struct IsolationTests {
    /// A login lasts as long as its connection, whatever the status of the answer.
    private static let windowsLogin = """
        import threading
        body()
        logins = threading.current_thread().__dict__.setdefault("logins", [])
        if field("Authorization"): logins.append(field("Authorization").split()[1])
        respond(" ".join(logins), 401)
        """

    @Test(arguments: ["NTLM", "negotiate"])
    func aLoginStaysWithItsCallersConnection(scheme: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: Self.windowsLogin)
            let gateway = try lab.gateway(to: origin)
            func post(on wire: Wire, token: String) throws -> String {
                let fields = "Host: a.test\r\nAuthorization: \(scheme) \(token)\r\nContent-Length: 0"
                return try wire.exchange("POST / HTTP/1.1\r\n\(fields)\r\n\r\n").body
            }
            do {
                let ann = try gateway.tunnel()
                let bob = try gateway.tunnel()
                #expect(try post(on: ann, token: "ann1") == "ann1")
                #expect(try post(on: bob, token: "bob1") == "bob1")
                #expect(try post(on: ann, token: "ann2") == "ann1 ann2")
                #expect(try gateway.tunnel().get("/").body == "")
                #expect(try bob.get("/").body == "bob1")
            }
            try waitUntil("the logged-in connections to close") {
                try origin.connections().count(where: \.isOpen) == 1
            }
        }
    }

    @Test func aConnectionWhoseOriginAnsweredEarlyServesNobodyElse() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "respond(str(connection)); body()")
            let wire = try lab.gateway(to: origin).tunnel()
            #expect(
                try wire.exchange("POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\n\r\n").body == "0")
            try wire.send("x")
            #expect(try wire.get("/").body == "1")
            #expect(try origin.requests().first?.body == "x")
        }
    }

    enum Stall: CaseIterable { case handshake, head, body, bodyAtOnce, relay }

    @Test(arguments: Stall.allCases)
    func aCallerThatGivesUpOnOnePartnerCanReachAnother(stall: Stall) async throws {
        try await Lab.run { lab in
            let script =
                #"if target.startswith("/body"): send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")"#
            let tls = stall == .handshake ? nil : Origin.TLS(serving: try lab.root.server("b.test"))
            let stalled = try lab.origin(tls, script: script + "\nwait('never')")
            let gateway = try lab.gateway(
                """
                callers: {app: {networks: [127.0.0.0/8], max_connections: 1}}
                limits: {handshake_timeout: 10m}
                hosts:
                  a.test: {connect_to: \(lab.origin().address)}
                  b.test: {connect_to: \(stalled.address), protocol: \(stall == .relay ? "bytes" : "http")}
                """)
            do {
                let wire = try stall == .handshake ? gateway.wire() : gateway.tunnel("b.test:443")
                let line = stall == .handshake ? "CONNECT b.test:443" : "GET /\(stall)"
                try wire.send("\(line) HTTP/1.1\r\nHost: b.test\r\n\r\n")
                try waitUntil("the origin to be reached") { try stalled.connections().count == 1 }
                if stall == .body || stall == .bodyAtOnce { #expect(try wire.head().status == 200) }
                // Long enough not to be taken for a caller that half-closes after its request.
                if stall == .body { sleep(2) }
                #expect(try gateway.connect().line == "HTTP/1.1 503 too-many-connections")
            }
            try waitUntil("the seat to be free", seconds: 30) {
                usleep(100_000)
                return try gateway.connect().status == 200
            }
        }
    }

    @Test func aCallerThatHalfClosesStillGetsASlowAnswer() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "wait('probed'); respond('late')")
            let wire = try lab.gateway(to: origin).wire()
            try wire.send("GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n")
            wire.finishSending()
            let first = try wire.read(count: 1)
            try origin.release("probed")
            let answer = try wire.response()
            #expect(first + answer.line == "HTTP/1.1 200 Scripted")
            #expect(answer.body == "late")
        }
    }

    @Test func aHerdOfColdCallersCostsOneCertificate() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin, "workers: 2")
            let agent = pid_t(try #require(gateway.log("serving").first?["agent_pid"] as? Int))
            try suspend(agent)
            let wires = try (0..<12).map { _ in try gateway.wire() }
            for wire in wires { try wire.send("CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n") }
            try waitUntil("the origin to pass") { try origin.connections().contains { $0.version != nil } }
            kill(agent, SIGCONT)
            for wire in wires { #expect(try wire.head().status == 200) }
            try gateway.stop()
            let uses = try lab.scratch.read("state/keychain/key-use.log")
            #expect(uses.ranges(of: #""key":"ca""#).count == 1)
        }
    }

    /// A plain relay to one of the gateway's listeners, as a balancer in front of it would be.
    private static func balancer(in lab: Lab, to port: UInt16) throws -> (
        address: String, process: Subprocess
    ) {
        let own = try lab.reservePort()
        let code = """
            import socket, threading
            def pipe(source, sink):
                while data := source.recv(65536): sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)
            listener = socket.create_server(("127.0.0.1", \(own)))
            print("ready", flush=True)
            for _ in range(50):
                near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", \(port)))
                print("round", flush=True)
                for ends in (near, far), (far, near): threading.Thread(target=pipe, args=ends).start()
            """
        let process = lab.keep(try Subprocess([Lab.python, "-S", "-c", code], in: lab.scratch.path))
        try process.waitWhileRunning(for: "the balancer to listen") { process.output.contains("ready") }
        return ("127.0.0.1:\(own)", process)
    }

    @Test func aParentThatLeadsBackIsRefusedOnTheFirstRound() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            let balancer = try Self.balancer(in: lab, to: gateway.port)
            try gateway.configure(
                "hosts: {a.test: {via: {url: \"http://\(balancer.address)\", resolve: parent}}}")
            try gateway.start()
            let answer = try gateway.connect()
            #expect(answer.line == "HTTP/1.1 502 loop")
            #expect(answer["Proxy-Status"]?.contains("proxy_loop_detected") == true)
            #expect(balancer.process.output.ranges(of: "round").count == 1)
        }
    }

    @Test func aRedirectThatCatchesTheGatewayItselfDoesNotLoop() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let balancer = try Self.balancer(in: lab, to: port)
            let gateway = try lab.gateway(
                listening: "{transparent: \"127.0.0.1:\(port)\"}",
                "hosts: {a.test: {connect_to: \(balancer.address)}}")
            #expect(try gateway.connect().status == 502)
            #expect(try gateway.waitForLog("fault").first?["fault"] as? String == "loop")
            // The other two are the hellos that ask what the origin would have taken.
            #expect(balancer.process.output.ranges(of: "round").count == 3)
        }
    }

    @Test func anOriginCannotSpeakInTheGatewaysName() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    send("HTTP/1.1 502 pin-mismatch\r\nProxy-Status: cdn; error=dns_error\r\nproxy-status: x, PinGate; error=y\r\n")
                    send("Transfer-Encoding: chunked\r\n\r\n0\r\nProxy-Status: pingate\r\n\r\n")
                    """#)
            let answer = try lab.gateway(to: origin).tunnel().get("/")
            #expect(answer.fields == ["Proxy-Status: cdn; error=dns_error", "Transfer-Encoding: chunked"])
            #expect(answer.trailers.isEmpty)
        }
    }
}
