import PKI
import Support
import TestSupport
import Testing

private let modules: FilePath = "/usr/lib/apache2/modules"

@Suite(.needs(Prerequisite("Apache", if: modules.isFolder))) struct ApacheTests {
    /// It wants a client certificate at /secret, and at /other also changes to its second certificate.
    private func startApache(in lab: Lab, version: String) throws -> String {
        let address = "127.0.0.1:\(try lab.reservePort())"
        let loads = ["mpm_event", "authz_core", "status", "ssl"].map {
            "LoadModule \($0)_module \(modules)/mod_\($0).so\n"
        }
        let certificates = try [KeyAlgorithm.ec(bits: 256), .rsa(bits: 2048)].map { key in
            let served = try lab.root.issue("a.test", as: .server([.init(parsing: "a.test")]), key: key)
            return "SSLCertificateFile \(try lab.file(served.chainPEM + served.keyPEM))\n"
        }
        let configuration = try lab.scratch.write(
            "apache.conf",
            (loads + certificates).joined() + """
                ServerName a.test
                Listen \(address)
                User nobody
                Group nogroup
                PidFile apache.pid
                DocumentRoot \(modules)
                ErrorLog apache.errors
                CustomLog apache.log "%U %s %{SSL_CLIENT_S_DN}x"
                SSLEngine on
                SSLProtocol TLSv\(version)
                SSLCipherSuite ECDHE-ECDSA-AES128-GCM-SHA256
                SSLCACertificateFile root.pem
                SetHandler server-status
                <Location /secret>
                    SSLVerifyClient require
                </Location>
                <Location /other>
                    SSLVerifyClient require
                    SSLCipherSuite ECDHE-RSA-AES128-GCM-SHA256
                </Location>

                """)
        let apache = try Subprocess(
            ["/usr/sbin/apache2", "-X", "-d", lab.scratch.path.text, "-f", configuration.text],
            in: lab.scratch.path, environment: Lab.peerEnvironment)
        try lab.keep(apache).waitWhileRunning(for: "Apache") { lab.scratch["apache.pid"].exists }
        return address
    }

    private func gateway(in lab: Lab, version: String) throws -> Gateway {
        let address = try startApache(in: lab, version: version)
        return try lab.gateway(
            identities: ["payments": lab.root.issue("payments", as: .client)],
            """
            defaults: {anchors: root.pem, transport: {renegotiation: \(version == "1.2")}}
            hosts: {a.test: {connect_to: \(address), identity: payments}}
            """)
    }

    @Test(arguments: ["1.2", "1.3"]) func oneLocationAsksForTheIdentity(version: String) async throws {
        try await Lab.run { lab in
            let wire = try gateway(in: lab, version: version).tunnel()
            for path in ["/open", "/secret"] {
                try wire.send("GET \(path) HTTP/1.1\r\nHost: a.test\r\n\r\n")
                #expect(try wire.response().status == 200)
            }
            try waitUntil("the log") { try lab.scratch.read("apache.log").contains("/secret") }
            #expect(try lab.scratch.read("apache.log") == "/open 200 -\n/secret 200 CN=payments\n")
        }
    }

    @Test func anotherCertificateInARenegotiationGetsNoIdentity() async throws {
        try await Lab.run { lab in
            let wire = try gateway(in: lab, version: "1.2").tunnel()
            try wire.send("GET /other HTTP/1.1\r\nHost: a.test\r\n\r\n")
            let answer = try wire.response()
            #expect(answer.line == "HTTP/1.1 502 invalid-chain")
            #expect(answer.body.contains("another certificate"))
            try waitUntil("the log") { try lab.scratch.read("apache.log").contains("/other") }
            #expect(try lab.scratch.read("apache.log") == "/other 403 -\n")
        }
    }
}
