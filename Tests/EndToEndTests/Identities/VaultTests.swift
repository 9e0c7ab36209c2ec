import Foundation
import PKI
import Support
import TestSupport
import Testing

/// A real Vault in its development mode, for `vault.corp.example`. Its CA for TLS is `vault-ca.pem`.
private final class Vault {
    let port: UInt16
    /// For commands as people type them, with `vault` logged in as root.
    let environment: [String: String]
    private let process: Subprocess

    init(in lab: Lab) throws {
        port = try lab.reservePort()
        let settings = [
            "VAULT_ADDR": "https://127.0.0.1:\(port)", "VAULT_TOKEN": "root",
            "VAULT_CACERT": lab.scratch["vault-ca.pem"].text,
        ]
        environment = try lab.typingEnvironment().merging(settings) { $1 }
        try lab.scratch.shell("ln -s '\(Project.vault)' bin/vault")
        // Vault would also listen on the next port, which is not this lab's.
        try lab.scratch.write("vault.hcl", "disable_clustering = true\n")
        process = try Subprocess(
            [
                Project.vault.text, "server", "-config=vault.hcl", "-dev", "-dev-tls", "-dev-tls-cert-dir=.",
                "-dev-tls-san=vault.corp.example", "-dev-no-store-token", "-dev-root-token-id=root",
                "-dev-listen-address=127.0.0.1:\(port)",
            ], in: lab.scratch.path, environment: environment)
        try process.waitWhileRunning(for: "Vault") { process.output.contains("Root Token") }
        lab.keep(self)
    }
}

struct VaultTests {
    /// Follows docs/guides/renewal.md, with only the addresses changed.
    @Test(.needs(.vault)) func theGuideRunsAndTheGatewayThenRenewsByItselfUnderLoad() async throws {
        try await Lab.run { lab in
            let vault = try Vault(in: lab)
            func enter(_ commands: String) throws {
                let outcome = try lab.scratch.run(["sh", "-ec", commands], environment: vault.environment)
                try #require(outcome.status == 0, "\(commands)\n\(outcome)")
            }
            let examples = try Page("docs/guides/renewal.md").examples
            let scripts = examples.filter { $0.language == "sh" }.map(\.text)
            let written = try #require(examples.first { $0.language == "yaml" }).text
            let gateway = try lab.idleGateway()
            try enter(scripts[0])

            var tls = Origin.TLS(serving: try lab.root.server("api.bank.example", "a.test"))
            tls.clientAuthority = try lab.scratch.read("clients-ca.pem")
            let bank = try lab.origin(tls)
            let rules =
                written.replacing(
                    "identity: payments", with: "identity: payments, connect_to: \(bank.address)"
                )
                .replacing("private: true", with: "connect_to: 127.0.0.1:\(vault.port)")
                + "  a.test: {identity: payments, connect_to: \(bank.address)}\n"
            try gateway.configure(rules)
            try gateway.start()
            try gateway.waitForLog("identity-renewed")
            #expect(try gateway.curl("https://api.bank.example/").output == "ok")
            for script in scripts.dropFirst() { try enter(script) }
            #expect(try lab.trail() == ["renewal current", "renewal current", "rollback current"])

            // A certificate of this life is renewed after eight seconds.
            try gateway.reload(rules.replacing("ttl: 24h", with: "ttl: 24s"))
            try lab.succeed("identity renew payments")
            let short = try lab.show()["pin"].text
            let load = try Load(on: gateway, reconnecting: true)
            try gateway.reload(rules)
            try gateway.waitForLog("identity-renewed", count: 2)
            try load.wait(for: "200 Scripted")
            #expect(try Set(load.stop().keys) == ["connected", "200 Scripted"])
            #expect(try lab.show()["pin"].text != short)
            #expect(try !gateway.logText.contains(lab.scratch.read("vault-token").trimmed))

            try lab.scratch.write("vault-token", "revoked")
            try gateway.waitForLog("file-taken", count: 2)
            #expect(try lab.command("identity renew payments").errors.contains("Vault answered 403"))
        }
    }

    @Test func aVaultThatMissesItsPinsSeesNeitherTheTokenNorTheRequest() async throws {
        try await Lab.run { lab in
            let impostor = try lab.origin(.init(serving: lab.root.server("vault.test")))
            try lab.scratch.write("token", "hvs.secret\n")
            let gateway = try lab.gateway(
                identities: ["payments": lab.dueIdentity()],
                """
                identities: {payments: {renew: {vault: "https://vault.test/v1/pki/sign/a", token: vault/token}}}
                secrets: {vault/token: {file: token}}
                hosts: {vault.test: {connect_to: \(impostor.address), pins: {ca: ["\(Lab.strayPin(1))"]}}}
                """)
            let failure = try gateway.waitForLog("renewal-failed").first?["error"] as? String
            #expect(failure?.contains("pin-mismatch") == true)
            #expect(try lab.command("identity renew payments").errors.contains("pin-mismatch"))
            try gateway.stop()
            #expect(try impostor.sawNothing())
        }
    }

    @Test func withNoGatewayRunningTheTokenComesFromItsFile() async throws {
        try await Lab.run { lab in
            let vault = try lab.origin(.init(serving: lab.root.server("vault.test")))
            try lab.idleGateway().configure(
                """
                identities:
                  payments: {renew: {vault: "https://vault.test/v1/pki/sign/a", token: vault/token, key_type: p256}}
                secrets: {vault/token: {file: token}}
                hosts: {vault.test: {connect_to: \(vault.address)}}
                """)
            try lab.succeed("keychain set vault/token", input: "hvs.stored")
            #expect(try lab.command("identity renew payments").errors.contains("taken from the keychain"))
            try lab.scratch.write("token", "hvs.fresh\n")
            #expect(try lab.command("identity renew payments").errors.contains("Vault answered 200"))
            #expect(try vault.requests().map { $0["X-Vault-Token"] } == ["hvs.stored", "hvs.fresh"])
        }
    }

    @Test func vaultIsShownTheIdentityOfItsRule() async throws {
        try await Lab.run { lab in
            let vault = try lab.origin(.init(serving: lab.root.server("vault.test"), clientsFrom: lab.root))
            try lab.scratch.write("token", "hvs.secret\r\n")
            let gateway = try lab.gateway(
                identities: ["payments": lab.dueIdentity()],
                """
                identities: {payments: {renew: {vault: "https://vault.test/v1/pki/sign/a", token: vault/token}}}
                secrets: {vault/token: {file: token}}
                hosts: {vault.test: {connect_to: \(vault.address), identity: payments}}
                """)
            let failure = try gateway.waitForLog("renewal-failed").first?["error"] as? String
            #expect(failure == "Vault answered 200, with no certificate")
            #expect(try vault.connections().first?.client == "payments")
            #expect(try vault.requests().first?["X-Vault-Token"] == "hvs.secret")
        }
    }
}
