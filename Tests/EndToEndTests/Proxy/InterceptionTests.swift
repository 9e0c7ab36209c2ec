import Support
import TestSupport
import Testing

struct InterceptionTests {
    @Test func strictClientsAcceptTheMintedCertificateAndItIsCached() async throws {
        try await Lab.run { lab in
            let long = String(repeating: "x", count: 63) + ".a.test"
            let origin = try lab.origin(.init(serving: lab.root.server("a.test", long, "127.0.0.9")))
            let gateway = try lab.gateway("defaults: {anchors: [root.pem], connect_to: \(origin.address)}")
            for (host, check) in [("a.test", "hostname"), (long, "hostname"), ("127.0.0.9", "ip")] {
                #expect(try gateway.urlopen("https://\(host)/").output == "ok")
                let chain = try gateway.tunnel("\(host):443").peerChain
                #expect(try gateway.tunnel("\(host):443").peerChain == chain)
                try lab.scratch.shell(
                    """
                    openssl verify -x509_strict -auth_level 2 -purpose sslserver -verify_\(check) \(host) \
                        -CAfile ca.pem \(lab.file(chain.map(\.pem).joined()))
                    """)
            }
            #expect(try gateway.curl("--tls-max", "1.2", "https://a.test/").output == "ok")
        }
    }

    @Test(arguments: ["TLSv1_2", "TLSv1_3"])
    func aCallerResumesItsSessionOnlyWithTheSameHost(version: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test", "b.test")))
            let gateway = try lab.gateway("defaults: {anchors: [root.pem], connect_to: \(origin.address)}")
            let outcome = try gateway.python(
                """
                import socket
                context.maximum_version, session = ssl.TLSVersion.\(version), None
                for host in ("a.test", "a.test", "a.test", "b.test"):
                    plain = socket.create_connection(("127.0.0.1", \(gateway.port)), 60)
                    plain.sendall(f"CONNECT {host}:443 HTTP/1.1\\r\\n\\r\\n".encode())
                    plain.recv(100)
                    with context.wrap_socket(plain, server_hostname=host, session=session) as tls:
                        tls.sendall(f"GET / HTTP/1.1\\r\\nHost: {host}\\r\\n\\r\\n".encode())
                        print(tls.recv(12)[9:].decode(), tls.session_reused)
                        session = tls.session
                """)
            #expect(outcome.output == "200 False\n200 True\n200 True\n200 False\n", "\(outcome.errors)")
        }
    }

    @Test func underACompanyRootTheSigningCertificateIsSentToo() async throws {
        try await Lab.run { lab in
            let company = try Issued.root("Company Root")
            let signing = try company.intermediate("Egress CA")
            let gateway = try lab.idleGateway(initArguments: [
                "--ca", lab.file(signing.chainPEM + signing.keyPEM),
            ])
            try gateway.configure("hosts: {a.test: {connect_to: \(lab.origin().address)}}")
            try gateway.start()
            let trusted = try lab.file(company.certificate.pem)
            #expect(try gateway.curl("https://a.test/", trusting: trusted).output == "ok")
            #expect(try gateway.urlopen("https://a.test/", trusting: trusted).output == "ok")
            #expect(
                try Array(gateway.tunnel(trusting: trusted).peerChain.dropFirst()) == [signing.certificate])
        }
    }

    @Test(arguments: ["1.2", "1.3"])
    func aCallerThatRefusesTheGatewaysCAIsReported(version: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin)
            #expect(
                try gateway.curl("--tls-max", version, "https://a.test/", trusting: "root.pem").status == 60)
            let records = try gateway.violations(atLeast: 1)
            #expect(records.map { [$0.kind, $0.action, $0.host] } == [["ca-refused", "reported", "a.test"]])
            #expect(try origin.requests().isEmpty)
        }
    }

    @Test func anAbsoluteHTTPSURLIsFetchedOverVerifiedTLS() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.server("a.test", "b.test"), clientsFrom: lab.root))
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                "hosts: {\"*.test\": {connect_to: \(origin.address), identity: payments}}")
            let wire = try gateway.wire()
            #expect(try wire.get("https://a.test/x%2Fy?q=1").body == "ok")
            // RFC 9112 has the URL overrule Host, and an empty path become `/`.
            #expect(try wire.get("https://b.test?q=2", host: "a.test").body == "ok")
            try gateway.expectRefusal(wire.get("https://c.test/", host: "c.test"), 502, .hostnameMismatch)
            let requests = try origin.requests()
            #expect(requests.map(\.line) == ["GET /x%2Fy?q=1 HTTP/1.1", "GET /?q=2 HTTP/1.1"])
            #expect(requests.map { $0["Host"] } == ["a.test", "b.test"])
            #expect(try origin.connections().map(\.client) == ["payments", "payments", nil])
        }
    }

    @Test func bytesThatAreNotTLSInATunnelReachNobody() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let wire = try lab.gateway(to: origin).wire()
            try wire.send("CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n")
            #expect(try wire.head().status == 200)
            try wire.send("\u{1}\u{2}\u{3} this is not a ClientHello\r\n\r\n")
            _ = try wire.readToEnd()
            #expect(try origin.connections().map(\.bytesReceived) == [0])
        }
    }
}
