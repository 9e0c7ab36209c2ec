import PKI
import TestSupport
import Testing

struct MutualTLSTests {
    @Test(arguments: ["1.2", "1.3"])
    func curlAndPythonReachNginxWithEachKindOfKey(version: String) async throws {
        try await Lab.run { lab in
            let clients = try Issued.root("Clients")
            let kinds: [String: KeyAlgorithm] = [
                "rsa": .rsa(bits: 2048), "ec": .ec(bits: 256), "ed": .ed25519,
            ]
            let identities = try kinds.map { ($0, try clients.issue($0, as: .client, key: $1)) }
            let nginx = try lab.nginx(
                serving: lab.root.server("rsa.test", "ec.test", "ed.test"), clientsFrom: clients,
                versions: [version])
            let gateway = try lab.gateway(
                identities: Dictionary(uniqueKeysWithValues: identities),
                """
                hosts:
                  "*.test": {connect_to: \(nginx.address), pins: {ca: [root.pem]}}
                  rsa.test: {identity: rsa}
                  ec.test: {identity: ec}
                  ed.test: {identity: ed}
                """)
            for name in kinds.keys {
                #expect(try gateway.curl("https://\(name).test/").output == "hello CN=\(name)")
                #expect(try gateway.urlopen("https://\(name).test/").output == "hello CN=\(name)")
            }
            let seen = try nginx.requests()
            #expect(seen.count == 6)
            #expect(seen.allSatisfy { $0.version == "TLSv\(version)" })
            #expect(seen.allSatisfy { "CN=\($0.serverName)" == "\($0.client).test" })
            try gateway.stop()
            #expect(try gateway.violations().isEmpty)
        }
    }

    @Test func theDevelopmentBankIsReachedWithItsPKCS12AndItsImpostorIsNot() async throws {
        try await Lab.run { lab in
            try lab.scratch.shell("'\(Project.root)/certs/make-dev-pki' dev")
            let origins = try ["bank-server", "impostor"].map { name in
                var tls = Origin.TLS(serving: lab.root)
                tls.identity = try lab.scratch.read("dev/\(name).pem") + lab.scratch.read("dev/\(name).key")
                tls.clientAuthority = try lab.scratch.read("dev/bank-client-ca.pem")
                return try lab.origin(tls)
            }
            let gateway = try lab.idleGateway()
            try gateway.succeed([
                "identity", "import", "payments", "dev/payments.p12", "--password-file",
                "dev/payments.password",
            ])
            try gateway.configure(
                """
                hosts:
                  api.bank.example:
                    connect_to: \(origins[0].address)
                    identity: payments
                    anchors: [dev/bank-root.pem]
                    pins: {ca: [dev/bank-ca.pem, dev/bank-backup-ca.pem]}
                  api.bank.example:8443: {connect_to: \(origins[1].address)}
                """)
            try gateway.start()
            #expect(try gateway.curl("https://api.bank.example/").output == "ok")
            #expect(try origins[0].connections().map(\.client) == ["payments"])
            #expect(try gateway.curl("https://api.bank.example:8443/").errors.contains("502"))
            #expect(try gateway.urlopen("https://api.bank.example:8443/").errors.contains("502 pin-mismatch"))
            #expect(try origins[1].sawNothing())
        }
    }

    @Test func eachOriginSeesOnlyItsOwnIdentityWithItsIntermediate() async throws {
        try await Lab.run { lab in
            let first = try Issued.root("First")
            let second = try Issued.root("Second")
            let a = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: first)
            let b = try lab.nginx(serving: lab.root.server("b.test"), clientsFrom: second)
            var asking = Origin.TLS(serving: try lab.root.server("c.test"), clientsFrom: first)
            asking.requiresClient = false
            let c = try lab.origin(asking)
            let gateway = try lab.gateway(
                identities: [
                    "a": first.issue("for-a", as: .client),
                    "b": second.intermediate("Issuing").issue("for-b", as: .client),
                ],
                """
                hosts:
                  a.test: {connect_to: \(a.address), identity: a}
                  b.test: {connect_to: \(b.address), identity: b}
                  c.test: {connect_to: \(c.address)}
                """)
            let bodies = try ["a", "b", "c", "a", "b"].map { try gateway.fetch("\($0).test:443").body }
            #expect(bodies == ["hello CN=for-a", "hello CN=for-b", "ok", "hello CN=for-a", "hello CN=for-b"])
            #expect(try c.connections().map(\.sawCertificate) == [false])
        }
    }

    @Test(arguments: ["1.2", "1.3"])
    func anIdentityFromACAThatTheOriginDoesNotListIsSentAllTheSame(version: String) async throws {
        try await Lab.run { lab in
            let listed = try Issued.root("Listed CA")
            let ours = try Issued.root("Our CA")
            let trusted = lab.scratch[try lab.file(ours.certificate.pem)]
            let nginx = try lab.nginx(
                serving: lab.root.server("a.test"), clientsFrom: listed, versions: [version],
                "ssl_trusted_certificate \(trusted);")
            let port = try lab.reservePort()
            let served = try lab.root.server("b.test")
            let strict = lab.keep(
                try Subprocess(
                    [
                        "openssl", "s_server", "-accept", "127.0.0.1:\(port)", "-www",
                        "-tls1_\(version.suffix(1))",
                    ]
                        + [
                            "-cert", lab.file(served.chainPEM + served.keyPEM), "-Verify", "1",
                            "-verify_return_error",
                        ]
                        + ["-CAfile", lab.file(listed.certificate.pem)], in: lab.scratch.path))
            try strict.waitWhileRunning(for: "s_server to listen") { (try? Wire(port: port)) != nil }
            let gateway = try lab.gateway(
                identities: ["payments": ours.issue("payments", as: .client)],
                """
                hosts:
                  a.test: {connect_to: \(nginx.address), identity: payments}
                  b.test: {connect_to: 127.0.0.1:\(port), identity: payments}
                """)
            #expect(try gateway.fetch("a.test:443").body == "hello CN=payments")
            let record = try gateway.expectRefusal(gateway.fetch("b.test:443"), 502, .identityRejected)
            #expect(record.detail.contains("Listed CA"))
        }
    }

    @Test(arguments: ["1.2", "1.3"])
    func aRejectedIdentityIsNamedWithTheAlertAndNotRetried(version: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.server("a.test"), clientsFrom: lab.root).only(version))
            let gateway = try lab.gateway(
                identities: ["payments": Issued.root("Other").issue("stranger", as: .client)],
                "hosts: {a.test: {connect_to: \(origin.address), identity: payments}}")
            let record = try gateway.expectRefusal(gateway.fetch(), 502, .identityRejected)
            #expect(record.identity == "payments")
            #expect(record.detail.contains("payments"))
            #expect(record.detail.lowercased().contains(/unknown.ca/), "\(record.detail)")
            #expect(try origin.connections().map(\.sawCertificate) == [true])
        }
    }

    @Test func anIdentityThatIsNotInTheKeychainIsUnavailable() async throws {
        try await Lab.run { lab in
            var tls = Origin.TLS(serving: try lab.root.server("a.test"), clientsFrom: lab.root)
            tls.requiresClient = false
            let origin = try lab.origin(tls)
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: \(origin.address), identity: payments}}")
            #expect(
                try gateway.expectRefusal(gateway.fetch(), 503, .identityUnavailable).identity == "payments")
            #expect(try origin.sawNothing())
        }
    }

    @Test func callersShareAConnectionOnlyWhenTheyShareAnIdentity() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
            let gateway = try lab.gateway(
                identities: [
                    "one": lab.root.issue("one", as: .client), "two": lab.root.issue("two", as: .client),
                ],
                """
                callers:
                  x: {networks: [127.0.0.2/32]}
                  y: {networks: [127.0.0.3/32]}
                  z: {networks: [127.0.0.4/32]}
                hosts: {a.test: {connect_to: \(nginx.address), identity: {x: one, y: two, z: one}}}
                """)
            for source in [2, 3, 4, 3, 2] { _ = try gateway.fetch(from: "127.0.0.\(source)") }
            let seen = try nginx.requests()
            #expect(seen.map(\.client) == ["CN=one", "CN=two", "CN=one", "CN=two", "CN=one"])
            #expect(Set(seen.map(\.connection)).count == 2)
        }
    }
}
