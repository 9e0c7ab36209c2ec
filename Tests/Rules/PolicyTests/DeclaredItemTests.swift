import Support
import Testing

@testable import Policy

struct DeclaredItemTests {
    private static let vault = "vault: \"https://vault.test:8200/v1/pki/sign/a\""

    @Test func filesAndIssuersAreReadButNoFileIsOpened() throws {
        let configuration = try load(
            """
            identities:
              mesh: {certificate: /run/tls/tls.crt, key: tls.key}
              payments: {renew: {\(Self.vault), token: vault/token, ttl: 24h, key_type: p384}}
              qwac: {renew: {command: [./renew-qwac, --quiet], timeout: 5m, names: [a.test]}}
            secrets:
              psp/live: {file: /run/secrets/psp}
            """)
        #expect(configuration.declaredFiles == ["/run/tls/tls.crt", "tls.key", "/run/secrets/psp"])
        #expect(Set(configuration.sources.paths).isDisjoint(with: configuration.declaredFiles))
        let renewals = configuration.identities.compactMap(\.renewal)
        #expect(renewals.first?.vault?.life == .hours(24))
        #expect(renewals.first?.keyType == .p384)
        #expect(renewals.last?.issuer == .command(["./renew-qwac", "--quiet"], folder: "."))
        #expect(renewals.last?.timeout == .minutes(5))
    }

    @Test func declaringAnItemGivesTheProxyNoRightToIt() throws {
        let configuration = try load(
            """
            identities: {payments: {renew: {\(Self.vault), token: vault/token}}}
            secrets: {vault/token: {file: token}}
            """)
        #expect(configuration.renewalTokenNames == ["vault/token"])
        #expect(configuration.secretNames.isEmpty)
        #expect(configuration.identityNames.isEmpty)
    }

    @Test(arguments: [
        ("{key: a.key}", "needs either `certificate`"),
        ("{certificate: a.crt, renew: {command: x}}", "needs either `certificate`"),
        ("{certifcate: a.crt}", "did you mean \"certificate\""),
        ("{renew: {}}", "`renew` needs either"),
        ("{renew: {\(vault)}}", "`renew` needs either"),
        ("{renew: {command: x, ttl: 1h}}", "`renew` needs either"),
        ("{renew: {command: []}}", "expected a program"),
        ("{renew: {vault: \"http://vault.test/v1/pki/sign/a\", token: a/b}}", "https://"),
        ("{renew: {vault: \"https://vault.test\", token: a/b}}", "sign endpoint"),
        ("{renew: {\(vault), token: hvs.secret}}", "not be the secret itself"),
    ])
    func aWrongIdentityIsAnError(entry: String, words: String) {
        expectError(outcome("identities: {a: \(entry)}"), words)
    }

    @Test func aSecretWrittenInPlaceIsRefusedAndNotRepeated() {
        let loaded = outcome("secrets: {psp/live: sk_live_123}")
        expectError(loaded, "must name a `file`")
        #expect(!loaded.errors.contains { $0.fullText.contains("sk_live") })
        expectError(outcome("secrets: {psp: {file: x}}"), "SERVICE/ACCOUNT")
    }
}
