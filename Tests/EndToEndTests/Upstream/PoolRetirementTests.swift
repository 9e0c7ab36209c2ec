import Glibc
import Support
import TestSupport
import Testing

/// A pooled connection does not outlive the verdict, the limits or the age that it was made under.
@Suite struct PoolRetirementTests {
    private static let request = "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"

    @Test func aRevocationRetiresEveryConnectionAndRelayUnderTheCertificate() async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let leaf = try responder.issuer.server(
                "a.test", "authorityInfoAccess=OCSP;URI:\(responder.url)/issuer")
            let origin = try responder.origin(in: lab, serving: leaf)
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                listening: "{tunnel: \"127.0.0.1:\(port)\", to: \"a.test:443\"}",
                """
                workers: 2
                defaults: {anchors: [top.pem], identity: payments}
                hosts:
                  a.test: {connect_to: \(origin.address), revocation: hard}
                  127.0.0.1: {private: true}
                """)
            let callers = try (0..<8).map { _ in try gateway.wire() }
            for wire in callers { #expect(try wire.exchange(Self.request).body == "ok") }
            let relay = try Wire(port: port)
            #expect(try relay.get("/").body == "ok")

            try responder.issuer.revoke(leaf)
            // A reload empties the cache of answers, and the next dial asks again.
            #expect(try gateway.reload())
            _ = try Wire(port: port).readToEnd()
            #expect(try gateway.violations(atLeast: 1).first?.kind == "revoked")

            for wire in callers { #expect(try wire.exchange(Self.request).line == "HTTP/1.1 502 revoked") }
            #expect(try relay.readToEnd().isEmpty)
            #expect(relay.wasReset)
            try waitUntil("the pools to empty") { try !origin.connections().contains(where: \.isOpen) }
            #expect(try origin.requests().count == 9)
        }
    }

    @Test func anOldConnectionGivesWayToWhereTheNameLeadsNow() async throws {
        try await Lab.run { lab in
            let tls = Origin.TLS(serving: try lab.root.server("a.test"))
            let old = try lab.origin(tls, on: "127.0.0.2", script: "respond('old')")
            _ = try lab.origin(tls, on: "127.0.0.3", port: old.port, script: "respond('new')")
            try lab.scratch.write("hosts", "127.0.0.2 a.test\n")
            let gateway = try lab.gateway("hosts: {a.test: {private: true}}\nlimits: {pool_max_age: 1s}")
            let wire = try gateway.tunnel("a.test:\(old.port)")
            #expect(try wire.get("/").body == "old")
            try lab.scratch.write("hosts", "127.0.0.3 a.test\n")
            #expect(try gateway.reload())
            try waitUntil("the new address to be used") {
                usleep(50_000)
                return try wire.get("/").body == "new"
            }
        }
    }

    @Test(arguments: [true, false])
    func reloadedLimitsGovernAPooledConnection(usesHTTP2: Bool) async throws {
        try await Lab.run { lab in
            let address =
                try usesHTTP2
                ? HTTP2Origin(in: lab).address
                : lab.origin(script: "wait('never') if target == '/never' else respond('ok')").address
            let hosts = "hosts: {a.test: {connect_to: \(address)}}"
            let gateway = try lab.gateway(hosts)
            let wire = try gateway.tunnel()
            #expect(try wire.get("/echo").status == 200)
            #expect(try gateway.reload("\(hosts)\nlimits: {response_timeout: 300ms}"))
            #expect(try wire.get("/never").line == "HTTP/1.1 504 response-timeout")
        }
    }

    @Test func anOriginThatHangsUpIsNotSaidToRejectTheIdentity() async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            let port = try lab.reservePort()
            let code = """
                import socket, ssl
                context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="root.pem")
                context.load_cert_chain("\(try lab.file(served.chainPEM + served.keyPEM))")
                context.verify_mode, context.num_tickets = ssl.CERT_REQUIRED, 0
                listener = socket.create_server(("127.0.0.1", \(port)))
                print("ready", flush=True)
                context.wrap_socket(listener.accept()[0], server_side=True).close()
                """
            let origin = try Subprocess([Lab.python, "-S", "-c", code], in: lab.scratch.path)
            try origin.waitWhileRunning(for: "the origin to listen") { origin.output.contains("ready") }
            let gateway = try lab.gateway(
                identities: ["good": lab.root.issue("good", as: .client)],
                "hosts: {a.test: {connect_to: 127.0.0.1:\(port), identity: good}}")
            let answer = try gateway.connect()
            // An origin that is slow to hang up has the tunnel agreed to first.
            #expect(answer.status == 200 || answer.line == "HTTP/1.1 502 connection-terminated")
            #expect(try origin.wait().status == 0)
            try gateway.stop()
            #expect(try gateway.violations().isEmpty)
        }
    }
}
