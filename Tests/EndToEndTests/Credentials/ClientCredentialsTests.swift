import Foundation
import PKI
import Support
import TestSupport
import Testing

struct ClientCredentialsTests {
    private let secrets = ["bank/client": Authlib.secret + "\n"]
    private let byCertificate = "\(Authlib.tokenURL), client_id: tls_client_auth"

    @Test func aSecretInTheHeaderOrTheBodyGetsOneToken() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab)
            let wishes = "scopes: [payments, accounts], parameters: {resource: \"urn:a b&c\"}"
            let gateway = try lab.gateway(secrets: secrets, bank.yaml("\(Authlib.basicClient), \(wishes)"))
            for _ in 0..<3 {
                #expect(try gateway.call(fields: ["Authorization: Bearer mine"]).body == "token 1")
            }
            #expect(try gateway.reload())
            #expect(try gateway.curl("https://a.test/api").output == "token 1")
            let expected = [
                "grant_type": "client_credentials", "scope": "payments accounts", "resource": "urn:a b&c",
            ]
            #expect(try bank.events("/token").map(\.form) == [expected])

            let inBody = "client_id: client_secret_post, client_auth: client_secret_post, secret: bank/client"
            #expect(try gateway.reload(bank.yaml("\(Authlib.tokenURL), \(inBody), redact: true")))
            #expect(try gateway.call().body == "token 2")
            #expect(try gateway.call("GET /echo").body.wholeMatch(of: /Bearer \*{42}/) != nil)

            try lab.succeed("keychain set bank/client", input: "mistyped")
            try gateway.expectUnavailable(gateway.call { $0.status != 200 }, "answered 401: invalid_client")
            try bank.expectNoLeak(from: gateway, in: lab)
        }
    }

    @Test func eachIdentityGetsATokenBoundToItsCertificate() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab)
            let pins = "pins: {leaf: [\"\(bank.served.certificate.pin)\"]}"
            let gateway = try lab.gateway(
                secrets: [:], identities: lab.clients("bank-a", "bank-b", "own"),
                bank.yaml(
                    byCertificate, api: "identity: {billing: bank-a, payouts: bank-b}, \(pins)",
                    auth: "identity: own, \(pins)")
                    + "\ncallers: {billing: {networks: 127.0.0.1}, payouts: {networks: 127.0.0.2}}")
            let answers = try ["127.0.0.1", "127.0.0.2", "127.0.0.1"].map { try gateway.call(from: $0).body }
            #expect(answers == ["token 1", "token 2", "token 1"])
            #expect(try bank.events("/token").map(\.client) == ["CN=bank-a", "CN=bank-b"])
            #expect(try bank.events("/api").map(\.client) == ["CN=bank-a", "CN=bank-b", "CN=bank-a"])

            try gateway.importIdentity("bank-a", lab.root.issue("renewed", as: .client))
            try gateway.call { $0.body == "token 3" }
            #expect(try gateway.call(from: "127.0.0.2").body == "token 2")

            #expect(try gateway.reload(bank.yaml(byCertificate, auth: "identity: own")))
            _ = try gateway.call("GET /never")
            #expect(try bank.events("/token").last?.client == "CN=own")
        }
    }

    @Test(arguments: [true, false])
    func theTokenEndpointIsJudgedUnderItsOwnPins(enforce: Bool) async throws {
        try await Lab.run { lab in
            let api = try lab.origin()
            let auth = try lab.origin(.init(serving: lab.root.server("auth.test")))
            let pins = "pins: {ca: [\"\(try Issued.root("Stranger").certificate.pin)\"], enforce: \(enforce)}"
            let gateway = try lab.gateway(
                secrets: secrets,
                """
                credentials: {bank: {type: oauth2, \(Authlib.basicClient)}}
                hosts:
                  a.test: {connect_to: \(api.address), credential: bank}
                  auth.test: {connect_to: \(auth.address), \(pins)}
                """)
            try gateway.expectUnavailable(gateway.call(), enforce ? "pin-mismatch" : "report-only pins")
            try gateway.stop()
            #expect(try gateway.violations().contains { $0.kind == "pin-mismatch" && $0.host == "auth.test" })
            #expect(try auth.sawNothing())
            #expect(try api.sawNothing())
        }
    }

    @Test func theKeyAgentSignsAssertionsWithEachKindOfKey() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab)
            let keys = try [
                ("p256", .ec(bits: 256)), ("p521", .ec(bits: 521)), ("rsa", .rsa(bits: 2048)),
                ("p384", .ec(bits: 384)), ("ed", KeyAlgorithm.ed25519),
            ]
            .map { ($0, try lab.root.issue($0, as: .client, key: $1)) }
            let identities = Dictionary(uniqueKeysWithValues: keys)
            let gateway = try lab.gateway(secrets: [:], identities: identities, "workers: 2")
            let cases = [
                ("p256", "key_id: k1", "ES256 k1"), ("p521", "", "ES512"), ("ed", "", "EdDSA"),
                ("p384", "", "ES384"), ("rsa", "", "RS256"),
                ("rsa", "rsa_algorithm: PS256, assertion_audience: \"https://auth.test\"", "PS256"),
            ]
            for (name, more, algorithm) in cases {
                let key = try #require(identities[name]).key.publicKey
                try bank.set([
                    "publicKey": PEMBlock(label: "PUBLIC KEY", der: key.der).text,
                    "audience": "https://auth.test" + (more.contains("audience") ? "" : "/token"),
                ])
                let client =
                    "client_id: private_key_jwt, audience: \"https://a.test\", signing_identity: \(name)"
                #expect(try gateway.reload(bank.yaml("\(Authlib.tokenURL), \(client), \(more)")))
                let answer = try gateway.call()
                #expect(answer.status == 200, "\(answer)")
                let event = try bank.events("/token").last
                #expect(event?.algorithm == algorithm)
                #expect(event?.form["audience"] == "https://a.test")
            }
            let uses = try lab.scratch.read("state/keychain/key-use.log").ranges(
                of: #""by":"proxy","purpose":"client assertion""#)
            #expect(uses.count == cases.count)
        }
    }

    @Test func discoveryLeadsACertificateToTheAliasOnceThatHostIsClosed() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab, ["aliasHost": "mtls.test"])
            let client = "issuer: \"https://auth.test\", client_id: tls_client_auth"
            let gateway = try lab.gateway(
                secrets: secrets, identities: lab.clients("payments"),
                bank.yaml(client, api: "identity: payments"))
            let refusal = try gateway.call()
            #expect(refusal.body.contains("token_hosts: [auth.test, mtls.test]"))
            #expect(try bank.events("/token").isEmpty)

            try gateway.reload(
                bank.yaml("\(client), token_hosts: [auth.test, mtls.test]", api: "identity: payments"))
            #expect(try gateway.call().body == "token 1")
            try gateway.expectRefusal(gateway.connect("mtls.test:443"), 403, .denied)

            try gateway.reload(
                bank.yaml(
                    "issuer: \"https://auth.test\", client_id: client_secret_basic, secret: bank/client"))
            #expect(try gateway.call().body == "token 2")
            #expect(try bank.events("/token").map(\.host) == ["mtls.test", "auth.test"])

            try gateway.reload(bank.yaml("issuer: \"https://mtls.test\", client_id: tls_client_auth"))
            try gateway.expectUnavailable(gateway.call(), "describes the issuer")
        }
    }

    @Test func noCallerReachesTheTokenEndpoint() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab, ["tokenHost": "a.test"])
            let gateway = try lab.gateway(
                secrets: [:], identities: lab.clients("payments"),
                bank.yaml(byCertificate, auth: "identity: payments, upgrade: true"))
            try gateway.expectRefusal(gateway.connect("auth.test:443"), 403, .denied)
            #expect(try gateway.connect("AUTH.test.:8443").status == 403)
            #expect(try gateway.wire().get("http://auth.test/token", host: "auth.test").status == 403)
            #expect(try bank.nginx.requests().isEmpty)
            #expect(try lab.succeed("explain auth.test").contains("closed to callers"))

            let form = "grant_type=client_credentials&client_id=tls_client_auth"
            let spellings = [
                "/token", "/token?a", "//token", "/%74oken", "/api/../token", "/api/%2e%2e%2fTOKEN/",
                "/token;a",
                "https://a.test/token",
            ]
            for server in [
                "token_url: \"https://a.test/token\"", "issuer: \"https://auth.test\", token_hosts: a.test",
            ] {
                #expect(
                    try gateway.reload(
                        bank.yaml("\(server), client_id: tls_client_auth", api: "identity: payments")))
                for target in spellings {
                    #expect(try gateway.call("POST \(target)", body: form).line == "HTTP/1.1 403 denied")
                }
                #expect(
                    try gateway.call("POST /api", fields: ["X-Original-URL: /token"], body: form).status
                        == 403)
                #expect(
                    try gateway.curl("--http2", "-X", "POST", "https://a.test/token").output.contains(
                        "denied"))
                #expect(try gateway.call().status == 200)
            }
            let posts = try bank.nginx.requests().map(\.line).filter { $0.hasPrefix("POST") }
            #expect(posts == Array(repeating: "POST /token HTTP/1.1", count: 2))
        }
    }
}
