import PKI
import Support
import TestSupport
import Testing

struct TransportPolicyTests {
    /// What a machine's openssl.cnf might say, none of which may change a verdict.
    static let systemSettings = [
        "",
        "MinProtocol = TLSv1.3\nCipherString = HIGH:@SECLEVEL=4\nGroups = P-521\nSignatureAlgorithms = ed448",
        "MinProtocol = TLSv1\nMaxProtocol = TLSv1.1\nCipherString = ALL:@SECLEVEL=0\nProtocol = -TLSv1.2,-TLSv1.3",
    ]

    /// `old.test` has the exceptions, and `a.test`, at the same origins, has none.
    @Test(arguments: systemSettings)
    func anOldOriginIsRefusedUnlessItsHostHasAnException(systemSettings: String) async throws {
        try await Lab.run { lab in
            let tls = Origin.TLS(
                serving: try lab.root.server("a.test", "old.test", key: .rsa(bits: 2048)),
                clientsFrom: lab.root)
            let cases: [(origin: Origin, exception: String, kind: ViolationKind, named: String)] = try [
                (lab.origin(tls.only("1.0")), "min_tls: \"1.0\"", .tlsVersion, "1.2"),
                (lab.origin(tls.only("1.1")), "min_tls: \"1.1\"", .tlsVersion, "1.2"),
                (
                    lab.origin(tls.only("1.2", suites: "AES128-GCM-SHA256")), "forward_secrecy: false",
                    .cipherSuite, "forward"
                ),
            ]
            let modern = try lab.origin(tls)
            let rules = cases.map { origin, exception, _, _ in
                """
                  a.test:\(origin.port): {connect_to: \(origin.address)}
                  old.test:\(origin.port): {connect_to: \(origin.address), transport: {\(exception)}}

                """
            }
            let system = try lab.file(
                "openssl_conf = top\n[top]\nssl_conf = ssl\n[ssl]\nsystem_default = all\n[all]\n\(systemSettings)\n",
                suffix: "cnf")
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                environment: ["OPENSSL_CONF": lab.scratch[system].text],
                "hosts:\n  \"*.test\": {connect_to: \(modern.address), identity: payments}\n" + rules.joined()
            )
            for (origin, _, kind, named) in cases {
                let record = try gateway.expectRefusal(gateway.connect("a.test:\(origin.port)"), 502, kind)
                #expect(record.detail.contains(named), "\(record.detail)")
                #expect(try origin.sawNothing())
                #expect(try gateway.fetch("old.test:\(origin.port)").body == "ok")
            }
            let used = try cases.map { try $0.origin.connections().last }
            #expect(used.map { $0?.version } == ["TLSv1", "TLSv1.1", "TLSv1.2"])
            #expect(used[2]?.suite == "AES128-GCM-SHA256")
            #expect(used.allSatisfy { $0?.client == "payments" })
            #expect(try gateway.curl("https://a.test/").output == "ok")
            #expect(try modern.connections().map(\.version) == ["TLSv1.3"])
        }
    }

    @Test func anExceptionReachesNoFurtherThanItSays() async throws {
        try await Lab.run { lab in
            let tls = Origin.TLS(serving: try lab.root.server("a.test", key: .rsa(bits: 2048)))
            let cases: [(origin: Origin, transport: String, kind: ViolationKind)] = try [
                (lab.origin(tls.only("1.2")), "min_tls: \"1.3\"", .tlsVersion),
                (lab.origin(tls.only("1.0")), "min_tls: \"1.1\"", .tlsVersion),
                (lab.origin(tls.only("1.0", suites: "AES128-SHA")), "min_tls: \"1.0\"", .cipherSuite),
                (lab.origin(tls.only("1.2", suites: "eNULL")), "forward_secrecy: false", .cipherSuite),
                (
                    lab.origin(.init(serving: lab.root.server("a.test", key: .rsa(bits: 1024))).only("1.0")),
                    "min_tls: \"1.0\"", .weakCrypto
                ),
            ]
            let rules = cases.map {
                "  a.test:\($0.origin.port): {connect_to: \($0.origin.address), transport: {\($0.transport)}}"
            }
            let gateway = try lab.gateway("hosts:\n" + rules.joined(separator: "\n"))
            for (origin, _, kind) in cases {
                try gateway.expectRefusal(gateway.connect("a.test:\(origin.port)"), 502, kind)
                #expect(try origin.sawNothing())
            }
        }
    }

    @Test(arguments: [("rsa:1024", "sha256", "1024"), ("rsa:2048", "sha1", "SHA1")])
    func aWeakCertificateIsNamedAndCanBeExcepted(key: String, digest: String, named: String) async throws {
        try await Lab.run { lab in
            var tls = Origin.TLS(serving: lab.root)
            tls.identity = try lab.scratch.shell(
                """
                openssl req -config /dev/null -x509 -newkey \(key) -\(digest) -noenc -keyout - -subj /CN=weak \
                    -CA root.pem -CAkey \(lab.file(lab.root.keyPEM)) -addext subjectAltName=DNS:a.test,DNS:old.test
                """)
            let origin = try lab.origin(tls.only("1.2"))
            let gateway = try lab.gateway(
                """
                hosts:
                  "*.test": {connect_to: \(origin.address)}
                  old.test: {transport: {weak_certificates: true}}
                """)
            let record = try gateway.expectRefusal(gateway.connect(), 502, .weakCrypto)
            #expect(record.detail.contains(named), "\(record.detail)")
            #expect(try origin.sawNothing())
            #expect(try gateway.fetch("old.test:443").body == "ok")
        }
    }

    @Test func originsMayHaveAnyStrongKey() async throws {
        try await Lab.run { lab in
            let origins = try [KeyAlgorithm.ed25519, .ec(bits: 384), .ec(bits: 521)].flatMap { key in
                let tls = Origin.TLS(serving: try lab.root.server("a.test", key: key))
                return try [lab.origin(tls), lab.origin(tls.only("1.2"))]
            }
            let gateway = try lab.gateway(
                "hosts:\n" + origins.map { "  a.test:\($0.port): {connect_to: \($0.address)}\n" }.joined())
            for origin in origins { #expect(try gateway.fetch("a.test:\(origin.port)").body == "ok") }
        }
    }

    @Test func cleartextIsRefusedAllowedOrUpgradedByHost() async throws {
        try await Lab.run { lab in
            let plain = try lab.origin(nil)
            let nginx = try lab.nginx(serving: lab.root.server("up.test"), clientsFrom: lab.root)
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                """
                hosts:
                  "*.test": {connect_to: \(plain.address)}
                  open.test: {transport: {cleartext: true}}
                  up.test:443: {connect_to: \(nginx.address)}
                  up.test: {upgrade: true, identity: payments}
                  impostor.test: {upgrade: true, connect_to: \(nginx.address), transport: {cleartext: true}}
                """)
            let record = try gateway.expectRefusal(gateway.wire().get("http://a.test/"), 403, .cleartext)
            #expect(record.host == "a.test")
            #expect(record.port == 80)
            #expect(try gateway.curl("http://up.test/").output == "hello CN=payments")
            try gateway.expectRefusal(
                gateway.wire().get("http://impostor.test/", host: "impostor.test"), 502, .hostnameMismatch)
            #expect(try plain.connections().isEmpty)
            #expect(try nginx.requests().count == 1)
            #expect(try gateway.curl("http://open.test/path?q=1").output == "ok")
            #expect(try plain.requests().map(\.line) == ["GET /path?q=1 HTTP/1.1"])
        }
    }

    @Test func cleartextCannotHideInATunnel() async throws {
        try await Lab.run { lab in
            let plain = try lab.origin(nil, script: "respond('ok', 400)")
            let gateway = try lab.gateway(to: plain, "limits: {handshake_timeout: 1s}")
            try gateway.expectRefusal(gateway.connect("a.test:80"), 403, .cleartext)
            #expect(try [502, 504].contains(gateway.connect("a.test:8080").status))
            #expect(try !plain.requests().contains { $0.line.hasPrefix("GET") })
        }
    }
}
