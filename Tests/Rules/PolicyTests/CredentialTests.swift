import Addresses
import Support
import Testing

@testable import Policy

struct CredentialTests {
    private static let stated = "type: oauth2, client_id: acme, token_url: \"https://auth.test/token\""

    @Test func theAgentLearnsWhatCredentialsNeed() throws {
        let configuration = try load(
            """
            credentials:
              psp: {type: header, header: X-Key, prefix: "Key ", secret: psp/live}
              old: {type: basic, user: acme, secret: old/password}
              bank: {\(Self.stated), secret: bank/client, scopes: [a b, c], audience: api, parameters: {r: [x, y]}}
              signed: {\(Self.stated), signing_identity: signer, rsa_algorithm: PS256}
              person: {type: oauth2, client_id: acme, issuer: "https://id.test", grant: device_code}
            """)
        #expect(configuration.secretNames == ["psp/live", "old/password", "bank/client"])
        #expect(configuration.identityNames == ["signer"])
        #expect(configuration.credentials.loginNames == ["person"])
        #expect(
            configuration.credentials.all.map(\.prefix) == [
                "Bearer ", "Basic ", "Bearer ", "Key ", "Bearer ",
            ])
        let bank = try #require(configuration.credentials["bank"]?.client)
        #expect(bank.scopes == ["a", "b", "c"])
        #expect(bank.parameters.formEncoded == "audience=api&r=x&r=y")
    }

    @Test func tokenHostsAreClosedUnlessTheyServeAnAPI() throws {
        let configuration = try load(
            """
            credentials:
              a: {\(Self.stated), secret: a/b}
              b: {type: oauth2, client_id: c, token_url: "https://BOTH.test:8443/token", secret: a/b}
              c: {type: oauth2, client_id: c, issuer: "https://id.test/realm", token_hosts: [mtls.test]}
            hosts: {both.test: {credential: b}}
            """)
        func closed(to exposure: TokenExposure) throws -> [String] {
            try ["auth.test", "auth.test:8443", "both.test", "id.test", "mtls.test"].filter {
                try configuration.credentials.closes(
                    Endpoint(parsing: $0, defaultPort: 443), to: exposure, under: configuration[$0])
            }
        }
        #expect(try closed(to: .requests) == ["auth.test", "auth.test:8443", "mtls.test"])
        #expect(try closed(to: .opaque) == ["auth.test", "auth.test:8443", "both.test", "mtls.test"])
    }

    @Test(arguments: [
        ("sk_live_1", "needs a `type`"),
        ("{type: header, secret: sk_live_1}", "not be the secret itself"),
        ("{type: header}", "needs `secret`"),
        ("{type: header, secret: a/b, scopes: [a]}", "not a key of a credential of type header"),
        ("{type: header, secret: a/b, header: \"X-Key: sk_live_1\"}", "not a header's name"),
        ("{type: header, secret: a/b, header: content-length}", "cannot carry"),
        ("{type: header, secret: a/b, prefix: \"a\\r\\nb: \"}", "printable ASCII"),
        ("{type: basic, secret: a/b, user: \"a:sk_live_1\"}", "colon"),
        ("{type: oauth2, client_id: a}", "or an `issuer`"),
        ("{type: oauth2, client_id: a, token_url: \"http://auth.test/\"}", "https://"),
        ("{type: oauth2, client_id: a, token_url: \"https://a:sk_live_1@auth.test/\"}", "user name"),
        ("{\(stated), scope: a}", "did you mean \"scopes\""),
        ("{\(stated), client_auth: private_key_jwt}", "needs `signing_identity`"),
        ("{\(stated), client_auth: tls_client_auth, secret: a/b}", "`secret` applies only"),
        ("{\(stated), parameters: {client_secret: sk_live_1}}", "sets the parameter"),
        ("{\(stated), max_login_age: 1h}", "needs a login"),
        ("{\(stated), grant: authorization_code}", "needs `authorization_url`"),
        ("{\(stated), grant: refresh_token, scopes: [openid]}", "needs `issuer`"),
        ("{\(stated), grant: refresh_token, redirect_url: \"http://192.0.2.1/\"}", "on loopback"),
    ])
    func aMistakeIsOneErrorThatRepeatsNoSecret(definition: String, words: String) {
        let result = outcome("credentials:\n  c: \(definition)\nhosts: {a.test: {credential: c}}")
        expectError(result, "pingate.yaml:2", words)
        #expect(result.errors.count == 1)
        #expect(!result.errors.contains { $0.fullText.contains("sk_live") })
    }

    @Test(arguments: [
        ("defaults: {action: deny}", "auth.test is denied"),
        ("hosts: {a.test: {credential: c}}", "has no identity"),
    ])
    func checkWarnsOfACredentialThatCannotWork(rules: String, words: String) throws {
        let advice = try load("credentials: {c: {\(Self.stated)}}\n\(rules)").advice(at: .now)
        #expect(advice.map { $0.message.contains(words) } == [true])
    }
}
