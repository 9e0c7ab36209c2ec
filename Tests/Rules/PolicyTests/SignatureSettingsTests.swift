import Support
import Testing

@testable import Policy

struct SignatureSettingsTests {
    private static let cavage = "type: signature, scheme: cavage, identity: seal, key_id: k"
    private static let hmac = "type: signature, scheme: hmac, secret: a/b"
    private static let client = "type: oauth2, client_id: acme, issuer: \"https://auth.test\""

    @Test func theAgentLearnsOfTheKeysOfSignaturesAndGrants() throws {
        let configuration = try load(
            """
            credentials:
              a: {\(Self.cavage)}
              b: {\(Self.hmac), message: "{body}", headers: {X-Mac: "{hex}"}}
              c: {\(Self.client), grant: jwt_bearer, signing_identity: granter}
            """)
        #expect(configuration.identityNames == ["seal", "granter"])
        #expect(configuration.secretNames == ["a/b"])
        #expect(configuration.credentials.loginNames.isEmpty)
    }

    @Test(arguments: [
        ("type: signature", "needs `scheme`"), ("type: signature, scheme: berlin_group", "did you mean"),
        ("type: signature, scheme: cavage, key_id: k", "needs `identity`"),
        ("type: signature, scheme: rfc9421, identity: seal", "needs `key_id`"),
        ("type: signature, scheme: uk-open-banking, identity: seal, key_id: k", "needs `issuer`"),
        ("type: signature, scheme: hmac, secret: sk_live_1", "not be the secret itself"),
        (
            "type: signature, scheme: berlin-group, identity: seal, key_id: \"{serail}\"",
            "did you mean {serial}"
        ),
        (
            "type: signature, scheme: berlin-group, identity: seal, key_id: {serial: x}",
            "not the pin of a key"
        ),
        ("type: signature, scheme: berlin-group, identity: seal, key_id: 'a\"b'", "without a quote"),
        ("type: signature, scheme: cavage, secret: a/b, key_id: \"{serial}\"", "a secret has none"),
        ("type: signature, scheme: rfc9421, identity: seal, key_id: k, label: Sig", "in lower case"),
        ("\(cavage), secret: a/b", "applies only with"),
        ("\(cavage), region: eu", "not a key of a signature"),
        ("\(cavage), components: []", "1 to 64 components"),
        ("\(cavage), components: [\"@path\"]", "cannot be covered"),
        ("\(cavage), components: [connection]", "may change on the way"),
        ("\(cavage), components: [signature]", "cannot cover itself"),
        ("\(cavage), algorithm: hmac-sha256", "rsa-sha256 or"),
        ("\(hmac), message: \"{body\", headers: {X: \"{hex}\"}", "has no partner"),
        ("\(hmac), message: \"{hex}\", headers: {X: \"{hex}\"}", "its own signature"),
        ("\(hmac), message: m, headers: {X: \"{timestamp}\"}", "carries the signature"),
        ("\(hmac), message: m, headers: {X: \"{hex}{body}\"}", "cannot hold the body"),
        ("\(client), sign_with: nobody", "no credential of the type signature"),
        ("\(client), profile: fapi2, secret: a/b", "does not allow client_secret_basic"),
        ("\(client), profile: fapi2, signing_identity: s, rsa_algorithm: RS256", "does not allow RS256"),
        ("type: oauth2, client_id: a, token_url: \"https://a.test/\", profile: fapi2", "needs `issuer`"),
        ("\(client), grant: jwt_bearer", "needs `signing_identity`"),
        ("\(client), subject: ann", "jwt_bearer"),
        ("\(client), thumbprint: true", "private_key_jwt"),
    ])
    func aMistakeIsOneErrorWithItsLine(definition: String, words: String) {
        let result = outcome("credentials:\n  c: {\(definition)}\nhosts: {a.test: {credential: c}}")
        expectError(result, "pingate.yaml:2", words)
        #expect(result.errors.count == 1)
        #expect(!result.errors.contains { $0.fullText.contains("sk_live") })
    }

    @Test func twoCredentialsCannotSetOneField() {
        let seal = "seal: {\(Self.cavage), header: Authorization}"
        let together =
            "credentials: {\(seal), bank: {\(Self.client)}}\nhosts: {a.test: {credential: [seal, bank]}}"
        expectError(outcome(together), "pingate.yaml:2", "both set Authorization")
        let atTheServer = "credentials: {\(seal), bank: {\(Self.client), secret: a/b, sign_with: seal}}"
        expectError(outcome(atTheServer), "pingate.yaml:1", "would replace the client secret")
    }
}
