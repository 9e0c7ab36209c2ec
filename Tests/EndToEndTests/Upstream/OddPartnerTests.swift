import PKI
import Support
import TestSupport
import Testing

/// Each odd origin is refused, and then works once the advice in the refusal is pasted into its rule.
struct OddPartnerTests {
    /// A gateway whose rule for `a.test` grows by what its refusals advise.
    private struct AdvisedGateway {
        let gateway: Gateway
        let rule: [String]

        init(in lab: Lab, to address: String, rule: [String] = [], identity: String? = nil) throws {
            self.rule = ["connect_to: \(address)"] + rule
            gateway = try lab.idleGateway()
            if let identity { try gateway.succeed(["identity", "import", "bank", lab.file(identity)]) }
            try gateway.configure(Self.configuration(self.rule))
            try gateway.start()
        }

        /// Asks once, and checks that the refusal advises exactly these settings.
        @discardableResult
        func expectAdvice(_ settings: [String], refusedAs name: String) throws -> String {
            let answer = try gateway.fetch()
            #expect(answer.line == "HTTP/1.1 502 \(name)", "\(answer)")
            let advised = answer.body.matches(of: /`([a-z_.]+: [^`]+)`/).map { String($0.1) }
            #expect(advised == settings, "\(answer.body)")
            return answer.body
        }

        func expectToWork(with settings: [String]) throws {
            try #require(try gateway.reload(Self.configuration(rule + settings)), "\(gateway.logText)")
            let answer = try gateway.fetch()
            #expect(answer.status == 200, "\(answer)")
        }

        private static func configuration(_ rule: [String]) -> String {
            "hosts:\n  a.test:\n" + rule.map { "    \($0)\n" }.joined()
        }
    }

    private static let brainpoolKey = "ec -pkeyopt ec_paramgen_curve:brainpoolP256r1"
    private static let brainpool = "transport.extra_curves: brainpoolP256r1"
    private static let noTLS13 = "transport.max_tls: \"1.2\""

    /// A certificate under the lab's root, and its key, as PEM.
    private func issue(in lab: Lab, _ name: String, key: String, options: String = "") throws -> String {
        try lab.scratch.shell(
            """
            openssl req -config /dev/null -x509 -newkey \(key) -noenc -keyout - -subj /CN=\(name) \
                -CA root.pem -CAkey \(lab.file(lab.root.keyPEM)) \(options)
            """)
    }

    @Test func anotherNameIsSentAndVerified() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("node7.internal.test")))
            let advised = try AdvisedGateway(in: lab, to: origin.address)
            let setting = "server_name: node7.internal.test"
            let words = try advised.expectAdvice([setting], refusedAs: "hostname-mismatch")
            #expect(words.contains("first confirm the name with the partner"))
            #expect(words.contains("lowers security"))
            #expect(try origin.sawNothing())

            try advised.expectToWork(with: [setting])
            #expect(try origin.connections().last?.serverName == "node7.internal.test")
            #expect(try origin.requests().last?["Host"]?.hasPrefix("a.test") == true)
        }
    }

    @Test func aNameInTheCommonNameAloneNeedsItsException() async throws {
        try await Lab.run { lab in
            var tls = Origin.TLS(serving: lab.root)
            tls.identity = try issue(in: lab, "a.test", key: OpenSSLAuthority.ecKey)
            let origin = try lab.origin(tls)
            let advised = try AdvisedGateway(in: lab, to: origin.address)
            try advised.expectAdvice(["common_name: true"], refusedAs: "hostname-mismatch")
            #expect(try origin.sawNothing())
            try advised.expectToWork(with: ["common_name: true"])
        }
    }

    @Test(arguments: [
        ("no-secure-renegotiation", "tls-version", "transport.secure_renegotiation: false"),
        ("resets-tls13", "connection-terminated", noTLS13),
    ])
    func aDatedOriginNeedsOneSetting(fault: String, refusal: String, setting: String) async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            let port = try lab.reservePort()
            let origin = try Subprocess(
                [
                    Lab.python, Project.root.resolving("Tests/Peers/dated_origin.py").text, "\(port)",
                    lab.file(served.chainPEM + served.keyPEM), fault,
                ], in: lab.scratch.path)
            try origin.waitWhileRunning(for: "the origin to listen") { origin.output.contains("ready") }
            let advised = try AdvisedGateway(in: lab, to: "127.0.0.1:\(port)")
            let words = try advised.expectAdvice([setting], refusedAs: refusal)
            #expect(words.contains("lowers security"))
            #expect(!origin.output.contains("request"))
            try advised.expectToWork(with: [setting])
            withExtendedLifetime(origin) {}
        }
    }

    @Test func doingWithoutSecureRenegotiationKeepsTheVersionFloor() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test")).only("1.1"))
            let advised = try AdvisedGateway(
                in: lab, to: origin.address, rule: ["transport.secure_renegotiation: false"])
            try advised.expectAdvice(["transport.min_tls: \"1.1\""], refusedAs: "tls-version")
            #expect(try origin.sawNothing())
            try advised.expectToWork(with: ["transport.min_tls: \"1.1\""])
        }
    }

    @Test func aHighestVersionThatIsTooLowIsNamed() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test")).only("1.3"))
            let advised = try AdvisedGateway(in: lab, to: origin.address, rule: [Self.noTLS13])
            try advised.expectAdvice(["transport.max_tls: \"1.3\""], refusedAs: "tls-version")
            #expect(try origin.sawNothing())
        }
    }

    @Test(arguments: [
        (brainpoolKey, "-tls1_2 -groups brainpoolP256r1:P-256", "cipher-suite", [brainpool]),
        ("rsa:2048", "-groups brainpoolP256r1", "tls-error", [noTLS13, brainpool]),
        ("rsa:2048", "-tls1_2 -groups brainpoolP256r1", "cipher-suite", [brainpool]),
    ])
    func anOriginMayUseAnExtraCurve(key: String, options: String, refusal: String, settings: [String])
        async throws
    {
        try await Lab.run { lab in
            let served = try issue(in: lab, "server", key: key, options: "-addext subjectAltName=DNS:a.test")
            let server = try OpenSSLServer(
                in: lab, folder: lab.scratch.path, "-www -cert \(lab.file(served)) \(options)")
            let advised = try AdvisedGateway(in: lab, to: server.address)
            try advised.expectAdvice(settings, refusedAs: refusal)
            try advised.expectToWork(with: settings)
        }
    }

    @Test(arguments: [("-tls1_2", [brainpool]), ("", [brainpool, noTLS13])])
    func anIdentityMayUseAnExtraCurve(version: String, settings: [String]) async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            let server = try OpenSSLServer(
                in: lab, folder: lab.scratch.path,
                "-www -cert \(lab.file(served.chainPEM + served.keyPEM)) -groups P-256:brainpoolP256r1 "
                    + "-Verify 2 -verify_return_error -CAfile root.pem \(version)")
            let advised = try AdvisedGateway(
                in: lab, to: server.address, rule: ["identity: bank"],
                identity: issue(in: lab, "payments", key: Self.brainpoolKey))
            try advised.expectAdvice(settings, refusedAs: "identity-rejected")
            try advised.expectToWork(with: settings)
        }
    }

    @Test func adviceForAListKeepsWhatIsListed() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            try lab.dns.point("a.test", at: "127.0.0.1")
            let target = "a.test:\(origin.port)"
            let gateway = try lab.gateway("hosts: {a.test: {ports: 443, private: 10.1.0.0/16}}")
            let ports = "ports: [443, \(origin.port)]"
            #expect(try gateway.fetch(target).body.contains("`\(ports)`"))
            try gateway.reload("hosts: {a.test: {\(ports), private: 10.1.0.0/16}}")
            let ranges = "private: [\"10.1.0.0/16\", \"127.0.0.1\"]"
            #expect(try gateway.fetch(target).body.contains("`\(ranges)`"))
            #expect(try origin.connections().isEmpty)
            try gateway.reload("hosts: {a.test: {\(ports), \(ranges)}}")
            #expect(try gateway.fetch(target).body == "ok")
        }
    }

    @Test func theAuditListsEachException() async throws {
        try await Lab.run { lab in
            let settings = [
                "server_name: b.test", "common_name: true", Self.noTLS13, Self.brainpool,
                "transport.secure_renegotiation: false",
            ]
            try lab.idleGateway().configure("hosts: {a.test: {\(settings.joined(separator: ", "))}}")
            let report = try Document(parsing: lab.scratch.pingate("audit", "--json").output)
            #expect(report["exceptions"].items.count == settings.count)
            #expect(AuditTests.failures(in: report) == ["own-names", "usual-handshake"])
        }
    }
}
