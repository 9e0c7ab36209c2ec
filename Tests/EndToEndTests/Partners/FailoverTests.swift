import Glibc
import Support
import TestSupport
import Testing

struct FailoverTests {
    enum Trouble: CaseIterable { case refuses, ignoresSYN, ignoresHello, cutsHandshake, hasNoAddress }

    /// What a rule's connections carry.
    static let kinds = ["protocol: http", "protocol: bytes", "mode: passthrough"]

    private static func rule(_ primary: String, _ standby: String, _ more: String = "") -> String {
        "hosts: {a.test: {connect_to: [\(primary), \(standby)], limits: {connect_timeout: 2s}, \(more)}}"
    }

    private func endpoint(that trouble: Trouble, in lab: Lab) throws -> String {
        let port = try lab.reservePort()
        switch trouble {
        case .refuses: break
        case .ignoresSYN: try lab.deafServer(port: port, isFull: true)
        case .ignoresHello: try lab.deafServer(port: port, isFull: false)
        case .cutsHandshake:
            let code = """
                import socket
                server = socket.create_server(("127.0.0.1", \(port)))
                print("ready", flush=True)
                while True: server.accept()[0].close()
                """
            let server = lab.keep(try Subprocess([Lab.python, "-Sc", code], in: lab.scratch.path))
            try server.waitWhileRunning(for: "it to listen") { server.output.contains("ready") }
        case .hasNoAddress: return "gone.test:\(port)"
        }
        return "127.0.0.1:\(port)"
    }

    @Test(arguments: Trouble.allCases) func everyWayInMovesToTheStandby(trouble: Trouble) async throws {
        try await Lab.run { lab in
            let standby = try lab.origin(.init(serving: lab.root.server("a.test", "b.test", "c.test")))
            let list = "connect_to: [\(try endpoint(that: trouble, in: lab)), \(standby.address)]"
            let gateway = try lab.gateway(
                """
                defaults: {anchors: [root.pem], \(list), limits: {connect_timeout: 2s}}
                hosts: {b.test: {protocol: bytes}, c.test: {mode: passthrough}}
                """)
            #expect(try gateway.fetch().body == "ok")
            #expect(try gateway.fetch("b.test:443").body == "ok")
            #expect(try gateway.tunnel("c.test:443", trusting: "root.pem").get("/").body == "ok")
            #expect(try standby.requests().count == 3)
            let down = try gateway.waitForLog("endpoint-down", count: 3)
            #expect(Set(down.compactMap { $0["host"] as? String }) == ["a.test", "b.test", "c.test"])
            if trouble == .ignoresHello {
                #expect(Set(down.compactMap { $0["cause"] as? String }) == ["connection-timeout"])
            }
        }
    }

    @Test func aNamesNextAddressServesWhenTheFirstHangsInTheHandshake() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test")), on: "127.0.0.3")
            try lab.deafServer(on: "127.0.0.2", port: origin.port, isFull: false)
            try lab.scratch.write("hosts", "127.0.0.2 a.test\n127.0.0.3 a.test\n")
            let gateway = try lab.gateway("hosts: {a.test: {private: true, limits: {connect_timeout: 2s}}}")
            #expect(try gateway.fetch("a.test:\(origin.port)").body == "ok")
            #expect(
                try gateway.waitForLog("endpoint-down").first?["address"] as? String
                    == "127.0.0.2:\(origin.port)")
        }
    }

    @Test func theGatewaysOwnTokenCallMovesToo() async throws {
        try await Lab.run { lab in
            let api = try lab.origin(script: "respond(field('Authorization'))")
            let auth = try lab.origin(
                .init(serving: lab.root.server("auth.test")),
                script: #"body(); respond('{"access_token": "made-up", "token_type": "Bearer"}')"#)
            let silent = try endpoint(that: .ignoresHello, in: lab)
            let gateway = try lab.gateway(
                secrets: ["bank/secret": "made-up-secret"],
                """
                credentials:
                  bank: {type: oauth2, token_url: "https://auth.test/token", client_id: acme, secret: bank/secret}
                hosts:
                  a.test: {connect_to: \(api.address), credential: bank}
                  auth.test:
                    connect_to: [\(silent), \(auth.address)]
                    source_address: 127.0.0.7
                    limits: {connect_timeout: 2s, max_connections: 1, max_requests_per_second: 1}
                """)
            #expect(try gateway.fetch().status == 200)
            #expect(try api.requests().map { $0["Authorization"] } == ["Bearer made-up"])
            #expect(try auth.connections().map(\.source) == ["127.0.0.7"])
        }
    }

    @Test func anImpostorIsRecordedAndShownNothingThoughTheStandbyServes() async throws {
        try await Lab.run { lab in
            let impostor = try lab.origin(
                .init(serving: Issued.root("Stranger").server("a.test"), clientsFrom: lab.root))
            let standby = try lab.origin(.init(serving: lab.root.server("a.test"), clientsFrom: lab.root))
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                Self.rule(impostor.address, standby.address, "identity: payments"))
            #expect(try gateway.fetch().body == "ok")
            let record = try #require(gateway.violations(atLeast: 1).first)
            #expect(record.kind == "untrusted-root")
            #expect(record.address == impostor.address)

            let probe = try lab.scratch.pingate("probe", "a.test", "--json")
            #expect(probe.status == 0)
            #expect(
                try Document(parsing: probe.output)["endpoints"].items.map { $0["kind"].text } == [
                    "untrusted-root", nil,
                ])
            #expect(probe.errors.contains("the endpoint \(impostor.address) fails with untrusted-root"))
            try gateway.stop()
            #expect(try impostor.sawNothing())
        }
    }

    @Test func aStandbyIsHeldToThePinsAndItsRefusalIsTheAnswer() async throws {
        try await Lab.run { lab in
            let standby = try lab.origin()
            let pins = "pins: {ca: [\"\(Lab.strayPin(1))\"]}"
            let gateway = try lab.gateway(Self.rule(endpoint(that: .refuses, in: lab), standby.address, pins))
            try gateway.expectRefusal(gateway.connect(), 502, .pinMismatch)
            try gateway.stop()
            #expect(try standby.sawNothing())
        }
    }

    @Test func aRequestThatMayHaveArrivedIsNotSentToTheStandby() async throws {
        try await Lab.run { lab in
            let primary = try lab.origin(script: "body(); cut()")
            let standby = try lab.origin()
            let gateway = try lab.gateway(Self.rule(primary.address, standby.address))
            let answer = try gateway.tunnel().exchange(
                "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\n\r\nx")
            #expect(answer.line == "HTTP/1.1 502 connection-terminated")
            #expect(try primary.requests().count == 1)
            #expect(try standby.sawNothing())
        }
    }

    @Test func aPrimaryThatShakesHandsAndThenHangsIsLeftAfterOneTimeout() async throws {
        try await Lab.run { lab in
            let primary = try lab.origin(script: "receive()")
            let standby = try lab.origin()
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: [\(primary.address), \(standby.address)], limits.response_timeout: 2s}}"
            )
            #expect(try gateway.fetch().line == "HTTP/1.1 504 response-timeout")
            #expect(try gateway.fetch().body == "ok")
            #expect(try primary.requests().count == 1)
        }
    }

    @Test(arguments: [false, true]) func aPrimaryThatDropsEveryRequestIsLeft(speaksHTTP2: Bool) async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            _ = try lab.nginx(
                serving: lab.root.server("a.test"),
                "listen 127.0.0.1:\(port) ssl \(speaksHTTP2 ? "http2" : ""); return 444;")
            let gateway = try lab.gateway(Self.rule("127.0.0.1:\(port)", lab.origin().address))
            let payment = "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\n\r\nx"
            let statuses = try (0..<4).map { _ in try gateway.tunnel().exchange(payment).status }
            #expect(statuses.first == 502)
            #expect(statuses.last == 200)
            #expect(
                try gateway.waitForLog("endpoint-down").first?["cause"] as? String == "connection-terminated")
        }
    }

    @Test func anAnswerOnOneWorkerSpeaksForThePrimaryOnAll() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            _ = try lab.nginx(
                serving: lab.root.server("a.test"),
                "listen 127.0.0.1:\(port) ssl; location /drop { return 444; } location /up { return 200 primary; }"
            )
            let standby = try lab.origin()
            let gateway = try lab.gateway("workers: 4\n" + Self.rule("127.0.0.1:\(port)", standby.address))
            let steady = try gateway.wire()
            for _ in 0..<16 {
                #expect(try steady.get("https://a.test/up").body == "primary")
                #expect(try gateway.wire().get("https://a.test/drop").status == 502)
            }
            #expect(try standby.sawNothing())
        }
    }

    @Test func aPrimaryThatHangsUpOnOneCallersHelloKeepsTheOthers() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let served = try lab.root.server("a.test")
            try lab.scratch.write("served.pem", served.chainPEM + served.keyPEM)
            let code = """
                import contextlib, socket, ssl
                tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                tls.load_cert_chain("served.pem")
                server = socket.create_server(("127.0.0.1", \(port)))
                print("ready", flush=True)
                with server.accept()[0] as first: first.recv(9999)
                while True:
                    with contextlib.suppress(OSError), tls.wrap_socket(server.accept()[0], server_side=True) as peer:
                        peer.recv(9999)
                        peer.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 7\\r\\n\\r\\nprimary")
                """
            let server = lab.keep(try Subprocess([Lab.python, "-Sc", code], in: lab.scratch.path))
            try server.waitWhileRunning(for: "it to listen") { server.output.contains("ready") }
            let gateway = try lab.gateway(
                Self.rule("127.0.0.1:\(port)", lab.origin().address, "mode: passthrough"))
            #expect(try gateway.tunnel(trusting: "root.pem").get("/").body == "ok")
            #expect(try gateway.tunnel(trusting: "root.pem").get("/").body == "primary")
        }
    }

    @Test func aPrimaryThatHangsIsLeftThoughItsCallersGiveUpFirst() async throws {
        try await Lab.run { lab in
            let primary = try lab.origin(script: "receive()")
            let gateway = try lab.gateway(Self.rule(primary.address, lab.origin().address))
            do {
                let callers = try (0..<3).map { _ in try gateway.begin() }
                try waitUntil("the requests to arrive") { try primary.requests().count == 3 }
                sleep(1)
                for caller in callers { caller.resetOnClose() }
            }
            #expect(try gateway.waitForLog("endpoint-down").first?["cause"] as? String == "response-timeout")
            #expect(try gateway.fetch().body == "ok")
        }
    }

    @Test func aHelloThatIsPassedThroughAndMeetsAnAlertGoesToTheStandby() async throws {
        try await Lab.run { lab in
            let primary = try lab.nginx(serving: lab.root.server("a.test"), "ssl_reject_handshake on;")
            let standby = try lab.origin()
            let gateway = try lab.gateway(Self.rule(primary.address, standby.address, "mode: passthrough"))
            #expect(try gateway.tunnel(trusting: "root.pem").get("/").body == "ok")
            #expect(try gateway.waitForLog("endpoint-down").first?["cause"] as? String == "tls-error")

            #expect(
                try gateway.reload("hosts: {a.test: {connect_to: \(primary.address), mode: passthrough}}"))
            #expect(
                try gateway.curl("https://a.test/", trusting: "root.pem").errors.contains("unrecognized name")
            )
        }
    }

    @Test(arguments: kinds) func whenAllAreSilentCallersAreToldWithoutADialUntilOneIsBack(kind: String)
        async throws
    {
        try await Lab.run { lab in
            let standby = try lab.origin()
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test:
                    connect_to: [\(endpoint(that: .ignoresSYN, in: lab)), \(standby.address)]
                    limits: {connect_timeout: 1s}
                    \(kind)
                """)
            let anchors = kind.contains("passthrough") ? "root.pem" : "ca.pem"
            try standby.freeze()
            try waitUntil("both endpoints to rest") {
                _ = try? gateway.tunnel(trusting: anchors)
                return try gateway.connect().body.contains(
                    "is down, and is being tried again in the background")
            }
            #expect(try gateway.connect().line == "HTTP/1.1 504 connection-timeout")
            standby.thaw()
            try gateway.waitForLog("endpoint-up")
            try waitUntil("the standby to serve") {
                (try? gateway.tunnel(trusting: anchors).get("/").body) == "ok"
            }
        }
    }

    @Test func aStandbyThatWentDownBeforeAReloadIsFoundUpWithoutTraffic() async throws {
        try await Lab.run { lab in
            let primary = try endpoint(that: .refuses, in: lab)
            let port = try lab.reservePort()
            let standby = "127.0.0.1:\(port)"
            let gateway = try lab.gateway(Self.rule(primary, standby))
            #expect(try gateway.connect().status == 502)
            #expect(try gateway.reload(Self.rule(primary, standby, "source_address: 127.0.0.7")))
            _ = try lab.nginx(serving: lab.root.server("a.test"), "listen \(standby) ssl;")
            #expect(try gateway.waitForLog("endpoint-up").first?["endpoint"] as? String == standby)
        }
    }

    /// Each of the four callers may have had one request on its way to the primary.
    @Test(arguments: [SIGKILL, SIGSTOP], [false, true])
    func underLoadOnlyRequestsThatHadLeftFail(signal: Int32, speaksHTTP2: Bool) async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            let port = try lab.reservePort()
            let directives = "listen 127.0.0.1:\(port) ssl \(speaksHTTP2 ? "http2" : "");"
            var primary = try lab.nginx(serving: served, directives)
            let standby = try lab.nginx(serving: served)
            let gateway = try lab.gateway(
                """
                workers: 2
                hosts:
                  a.test:
                    connect_to: [127.0.0.1:\(port), \(standby.address)]
                    limits: {connect_timeout: 3s, response_timeout: 4s}
                """)
            let load = try Load(on: gateway, reconnecting: !speaksHTTP2)
            #expect(try primary.requests().first?.line.hasSuffix("HTTP/2.0") == speaksHTTP2)
            primary.send(signal: signal)
            try waitUntil("the standby to serve") { try standby.requests().count > 20 }

            if signal == SIGKILL { primary = try lab.nginx(serving: served, directives) }
            primary.send(signal: SIGCONT)
            try gateway.waitForLog("endpoint-up")
            let earlier = try primary.requests().count
            try waitUntil("traffic to return") { try primary.requests().count > earlier + 20 }

            let failures = try load.stop().filter { !["connected", "200 OK"].contains($0.key) }
            #expect(failures.values.reduce(0, +) <= 4, "\(failures)")
            #expect(Set(failures.keys).isSubset(of: ["502 connection-terminated", "504 response-timeout"]))
            let onStandby = try standby.requests().count
            for _ in 0..<4 { #expect(try gateway.fetch().status == 200) }
            #expect(try standby.requests().count == onStandby)
        }
    }

    @Test(arguments: kinds) func connectionsComeFromTheSourceAddress(kind: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            func rule(_ source: String) -> String {
                "hosts: {a.test: {connect_to: \(origin.address), source_address: \"\(source)\", \(kind)}}"
            }
            let gateway = try lab.gateway(rule("127.0.0.7"))
            let anchors = kind.contains("passthrough") ? "root.pem" : "ca.pem"
            #expect(try gateway.tunnel(trusting: anchors).get("/").body == "ok")
            #expect(try gateway.reload(rule("::1")))
            let answer = try gateway.connect()
            #expect(answer.line == "HTTP/1.1 502 unroutable")
            #expect(answer.body.contains("`source_address: ::1`"))
            #expect(try origin.connections().map(\.source) == ["127.0.0.7"])
            #expect(try lab.scratch.pingate("check").errors.contains("one is IPv4 and the other IPv6"))
            let audit = try Document(parsing: lab.scratch.pingate("audit", "--json").output)
            #expect(AuditTests.failures(in: audit).contains("partner-routes"))
        }
    }
}
