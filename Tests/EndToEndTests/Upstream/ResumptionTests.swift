import Support
import TestSupport
import Testing

struct ResumptionTests {
    /// Answers `r` if the session was resumed and `.` if not, then the client's name, and closes.
    private func origin(in lab: Lab, serving served: Issued, version: String = "TLSv1.3", _ more: String = "")
        throws -> Nginx
    {
        let key = try lab.scratch.write("ticket.key", bytes: [UInt8](repeating: 7, count: 80))
        return try lab.nginx(
            serving: served, clientsFrom: lab.root,
            """
            keepalive_timeout 0; ssl_session_ticket_key \(key); ssl_conf_command MaxProtocol \(version); \(more)
            location /state { return 200 "$ssl_session_reused $ssl_client_s_dn"; }
            """)
    }

    private func state(_ gateway: Gateway, _ host: String = "a.test") throws -> String {
        try gateway.wire().get("https://\(host)/state", host: host).body
    }

    private func identities(_ lab: Lab) throws -> [String: Issued] {
        ["one": try lab.root.issue("one", as: .client), "two": try lab.root.issue("two", as: .client)]
    }

    @Test(arguments: ["TLSv1.2", "TLSv1.3"])
    func aSessionIsResumedOnlyAlongTheSameRoute(version: String) async throws {
        try await Lab.run { lab in
            let nginx = try origin(in: lab, serving: lab.root.server("a.test"), version: version)
            func rule(_ settings: String) -> String {
                "hosts: {a.test: {connect_to: \(nginx.address), \(settings)}}"
            }
            let gateway = try lab.gateway(identities: identities(lab), rule("identity: one"))
            #expect(
                try [state(gateway), state(gateway), state(gateway)] == [". CN=one", "r CN=one", "r CN=one"])
            #expect(try gateway.reload(rule("identity: two")))
            #expect(try [state(gateway), state(gateway)] == [". CN=two", "r CN=two"])

            let served = try nginx.requests().count
            #expect(
                try gateway.reload(
                    rule("identity: two, pins: {ca: [\(Issued.root("Other").certificate.pin)]}")))
            try gateway.expectRefusal(gateway.connect(), 502, .pinMismatch)
            #expect(try nginx.requests().count == served)
        }
    }

    @Test func twoNamesThatShareTicketKeysDoNotShareSessions() async throws {
        try await Lab.run { lab in
            let origins = try ["a.test", "b.test"].map { try origin(in: lab, serving: lab.root.server($0)) }
            let gateway = try lab.gateway(
                identities: identities(lab),
                "hosts: {\"*.test\": {identity: one}, a.test: {connect_to: \(origins[0].address)}, b.test: {connect_to: \(origins[1].address)}}"
            )
            let states = try ["a.test", "b.test", "a.test", "b.test"].map { try state(gateway, $0) }
            #expect(states == [". CN=one", ". CN=one", "r CN=one", "r CN=one"])
        }
    }

    @Test func aTicketDoesNotOutliveItsCertificate() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("one", lab.root.issue("one", as: .client))
            let port = try lab.reservePort()
            try gateway.configure("hosts: {a.test: {connect_to: 127.0.0.1:\(port), identity: one}}")
            try gateway.start()
            let end = Timestamp.now + .seconds(8)
            let served = try lab.root.server("a.test", validity: (.now - .days(1))...end)
            let origin = try lab.origin(
                .init(serving: served, clientsFrom: lab.root), port: port, script: "respond('ok'); close()")
            #expect(try gateway.wire().get("https://a.test/").body == "ok")
            try waitUntil("the certificate to expire") { .now > end + .seconds(1) }
            try gateway.expectRefusal(gateway.wire().get("https://a.test/"), 502, .expired)
            #expect(try origin.requests().count == 1)
        }
    }

    /// A resumed handshake has no staple, so only a full one can bring the news.
    @Test func aTicketDoesNotOutliveItsStaple() async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let leaf = try responder.issuer.server("a.test")
            _ = try responder.issuer.response(about: leaf)
            let server = try OpenSSLServer(
                in: lab, folder: leaf.scratch.path,
                "-cert a.test.pem -key a.test.key -cert_chain issuer.pem -www -status_file issuer.ocsp")
            let gateway = try responder.gateway(in: lab, to: server.address, "revocation: stapled")
            // One connection, since each worker has tickets of its own.
            let wire = try gateway.wire()
            let end = try responder.vouch(for: leaf, forSeconds: 8)
            #expect(try wire.get("https://a.test/").body.contains("New, TLS"))
            #expect(try wire.get("https://a.test/").body.contains("Reused, TLS"))
            try responder.issuer.revoke(leaf)
            _ = try responder.issuer.response(about: leaf)
            try waitUntil("the staple to go stale") { .now > end }
            try gateway.expectRefusal(wire.get("https://a.test/"), 502, .revoked)
        }
    }

    @Test func aFailedResumptionIsFollowedByAFullHandshake() async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            let port = try lab.reservePort()
            // Without a session id context, OpenSSL aborts any resumption once it verifies clients.
            let script = """
                import ctypes, socket, sys
                ssl = ctypes.CDLL("libssl.so.3")
                for made in (ssl.TLS_server_method, ssl.SSL_CTX_new, ssl.SSL_new): made.restype = ctypes.c_void_p
                context = ctypes.c_void_p(ssl.SSL_CTX_new(ctypes.c_void_p(ssl.TLS_server_method())))
                ssl.SSL_CTX_use_certificate_chain_file(context, sys.argv[1].encode())
                ssl.SSL_CTX_use_PrivateKey_file(context, sys.argv[1].encode(), 1)
                ssl.SSL_CTX_set_verify(context, 1, None)
                listener = socket.create_server(("127.0.0.1", \(port)))
                print("ready", flush=True)
                while True:
                    with listener.accept()[0] as peer:
                        session = ctypes.c_void_p(ssl.SSL_new(context))
                        ssl.SSL_set_fd(session, peer.fileno())
                        works = ssl.SSL_accept(session) == 1
                        print("full" if works else "failed", flush=True)
                        if works:
                            ssl.SSL_read(session, ctypes.create_string_buffer(999), 999)
                            answer = b"HTTP/1.1 200 OK\\r\\nConnection: close\\r\\nContent-Length: 2\\r\\n\\r\\nok"
                            ssl.SSL_write(session, answer, len(answer))
                """
            let server = lab.keep(
                try Subprocess(
                    [Lab.python, "-c", script, lab.file(served.chainPEM + served.keyPEM)],
                    in: lab.scratch.path, environment: Lab.peerEnvironment))
            try server.waitWhileRunning(for: "the origin to listen") { server.output.contains("ready") }
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: 127.0.0.1:\(port)}}")
            for _ in 0..<2 { #expect(try gateway.wire().get("https://a.test/").body == "ok") }
            #expect(server.output == "ready\nfull\nfailed\nfull\n")
        }
    }
}
