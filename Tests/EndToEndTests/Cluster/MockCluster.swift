import Support
import TestSupport

/// The two routes of an API server that give its issuer and its keys. Like a real one, it wants a token.
final class MockCluster {
    let issuer: TokenIssuer
    let server: Origin
    let authority: Issued
    private let scratch: Scratch

    init(in lab: Lab) throws {
        scratch = lab.scratch
        issuer = try TokenIssuer("first", key: .rsa(bits: 2048))
        authority = try Issued.root("Cluster")
        server = try lab.origin(
            .init(serving: authority.server("127.0.0.1")),
            script: """
                def saved(name): return open("\(lab.scratch.path)/cluster/" + name).read()
                if field("Authorization") != "Bearer " + saved("token"): respond("Unauthorized", 401)
                elif target == "/openid/v1/jwks": respond(saved("keys.json"))
                else: respond('{"issuer": "\(TokenIssuer.name)", "jwks_uri": "https://elsewhere.test/"}')
                """)
        try scratch.write("cluster/ca.crt", authority.certificate.pem)
        try scratch.write("cluster/token", "own-token")
        try publish(TokenIssuer.keySet(of: issuer))
    }

    /// The `kubernetes` section for a gateway in the lab's folder.
    func settings(_ more: String = "") -> String {
        "kubernetes: {server: \"https://\(server.address)\", ca: cluster/ca.crt, token_file: cluster/token, \(more)}"
    }

    func publish(_ keySet: String) throws {
        try scratch["cluster/keys.json"].replace(with: Array(keySet.utf8))
    }

    func keyFetches() throws -> Int { try server.requests().count { $0.line.contains("/jwks") } }
}

/// A gateway with a listener under TLS, on which `billing/api` and all of `reports` are callers.
struct ClusterGateway {
    let gateway: Gateway
    let origin: Origin
    let port: UInt16
    let admin: Admin

    init(in lab: Lab, _ yaml: String, hosts: String = "") throws {
        origin = try lab.origin()
        port = try lab.reservePort()
        admin = Admin(port: try lab.reservePort())
        gateway = try lab.gateway(
            listening: "{proxy: \"127.0.0.1:\(port)\", tls: true}",
            """
            callers:
              billing: {service_account: billing/api}
              reports: {service_account: reports/*}
              neighbour: {networks: [127.0.0.1]}
            hosts: {a.test: {connect_to: \(origin.address), callers: [billing, neighbour]}, \(hosts)}
            \(admin.setting)
            \(yaml)
            """)
    }

    func wire() throws -> Wire {
        let wire = try Wire(port: port)
        try wire.startTLS(serverName: nil, anchors: gateway.scratch["ca.pem"])
        return wire
    }

    func get(bearing token: String, on wire: Wire? = nil) throws -> Message {
        try (wire ?? self.wire()).exchange(
            "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\nProxy-Authorization: Bearer \(token)\r\n\r\n")
    }
}
