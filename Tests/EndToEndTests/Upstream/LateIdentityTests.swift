import Support
import TestSupport
import Testing

/// Origins that ask for the identity only when they see a certain path, as Apache does.
struct LateIdentityTests {
    /// Returns once the origin has the request, and has been told to ask.
    private func ask(in lab: Lab, version: String, key: String, rule: String) throws -> (
        OpenSSLServer, Gateway, Wire
    ) {
        let served = try lab.root.server("a.test")
        let server = try OpenSSLServer(
            in: lab, folder: lab.scratch.path,
            "-cert \(lab.file(served.chainPEM + served.keyPEM)) -CAfile root.pem \(version)")
        let gateway = try lab.gateway(
            identities: ["payments": lab.root.issue("payments", as: .client)],
            "hosts: {a.test: {connect_to: \(server.address), identity: payments, \(rule)}}")
        let wire = try gateway.tunnel()
        try wire.send("GET /secret HTTP/1.1\r\nHost: a.test\r\n\r\n")
        try waitUntil("the request") { server.log.contains("GET /secret") }
        #expect(!server.log.contains("payments"))
        try server.type(key + "\n")
        return (server, gateway, wire)
    }

    @Test(arguments: [
        ("-tls1_3", "c", "strict: false"),
        ("-tls1_2 -no_resumption_on_reneg", "R", "transport: {renegotiation: true}"),
    ])
    func theIdentityIsShownWhenAskedForLate(version: String, key: String, rule: String) async throws {
        try await Lab.run { lab in
            let (server, _, wire) = try ask(in: lab, version: "\(version) -msg", key: key, rule: rule)
            try waitUntil("the client's proof in \(server.log)") {
                server.log.split(separator: "GET /secret").last?.contains(
                    /<<<[^\n]*CertificateVerify[^>]*<<<[^\n]*Finished/) == true
            }
            try server.type("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
            #expect(try wire.response().body == "ok")
        }
    }

    @Test func renegotiationWithoutLeaveIsAPromptNamedError() async throws {
        try await Lab.run { lab in
            let (server, _, wire) = try ask(in: lab, version: "-tls1_2 -msg", key: "R", rule: "strict: false")
            let answer = try wire.response()
            #expect(answer.line == "HTTP/1.1 502 renegotiation-refused")
            #expect(answer.body.contains("transport.renegotiation"))
            #expect(!server.log.contains("CertificateVerify"))
        }
    }
}
