import Support
import TestSupport
import Testing

private let apacheModules: FilePath = "/usr/lib/apache2/modules"

/// Real servers decide what a spelling means. The gateway denies `/v1/admin` and all below it.
@Suite struct PathSpellingTests {
    enum Server: CaseIterable { case nginx, apache }

    private static func spelling(using random: inout SeededGenerator) -> String {
        func pick(_ choices: [String]) -> String { choices[.random(in: choices.indices, using: &random)] }
        func spell(_ name: String) -> String {
            name.utf8.map { byte in
                let plain = String(decoding: [byte], as: UTF8.self)
                return pick(Array(repeating: plain, count: 8) + ["%" + String(byte, radix: 16)])
            }.joined()
        }
        func joint() -> String {
            pick([
                "/", "/", "/", "/", "//", "/./", "/x/../", "/%2e/", "/x/%2e%2e/", "%2f", "%2F", "/x%2f..%2f",
                "/x//../", "\\",
                ";a/", "/x/.%2e/", "/../v1/", "/x/y/../../", "/%252e/",
            ])
        }
        let start = pick(["/", "/", "//", "/./", "/open/../", "/open/%2e%2e/", "/open%2f..%2f"])
        let end = pick(["", "", "", "/", "/.", "/keys", "/x/..", "#x", "?x", "%20", ";x"])
        return start + spell("v1") + joint() + spell(pick(["admin", "admin", "admin", "audit"])) + end
    }

    /// Answers `admin` for the denied paths, and `open` for others. Returns its port.
    private static func start(_ server: Server, in lab: Lab) throws -> UInt16 {
        let served = try lab.root.server("a.test")
        guard server == .apache else {
            return try lab.nginx(serving: served, "location ~ ^/v1/admin(/|$) { return 200 admin; }").port
        }
        let port = try lab.reservePort()
        let loads = ["mpm_event", "authz_core", "alias", "ssl"].map {
            "LoadModule \($0)_module \(apacheModules)/mod_\($0).so\n"
        }
        let configuration = try lab.scratch.write(
            "apache.conf",
            loads.joined() + """
                ServerName a.test
                Listen 127.0.0.1:\(port)
                User nobody
                Group nogroup
                PidFile apache.pid
                DocumentRoot \(apacheModules)
                ErrorLog apache.errors
                SSLEngine on
                SSLCertificateFile \(try lab.file(served.chainPEM + served.keyPEM))
                AllowEncodedSlashes On
                RedirectMatch 410 ^/v1/admin(/|$)
                ErrorDocument 410 "admin"

                """)
        let apache = try Subprocess(
            ["/usr/sbin/apache2", "-X", "-d", lab.scratch.path.text, "-f", configuration.text],
            in: lab.scratch.path,
            environment: Lab.peerEnvironment)
        try lab.keep(apache).waitWhileRunning(for: "Apache") { lab.scratch["apache.pid"].exists }
        return port
    }

    @Test(.needs(Prerequisite("Apache", if: apacheModules.isFolder)), arguments: Server.allCases)
    func noSpellingThatAServerResolvesToADeniedPathPasses(server: Server) async throws {
        try await Lab.run { lab in
            let address = "127.0.0.1:\(try Self.start(server, in: lab))"
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test: {connect_to: \(address), http2: false}
                  "a.test:8443": {requests: [{paths: ["/v1/admin/**"], action: deny}, {}]}
                """)
            var random = SeededGenerator(seed: 16)
            var resolvedToAdmin = 0
            var passed = 0
            for _ in 0..<400 {
                let path = Self.spelling(using: &random)
                let isAdmin = try gateway.wire().get("https://a.test\(path)").body == "admin"
                let ruled = try gateway.wire().get("https://a.test:8443\(path)")
                if isAdmin { #expect(ruled.line == "HTTP/1.1 403 request-denied", "\(path)") }
                resolvedToAdmin += isAdmin ? 1 : 0
                passed += ruled.status == 403 ? 0 : 1
            }
            #expect(resolvedToAdmin > 40)
            #expect(passed > 20)
        }
    }
}
