import Foundation
import PKI
import Support
import TestSupport
import Testing

struct OpenBankingGuideTests {
    /// Runs docs/guides/open-banking.md against Authlib, which binds its tokens to the client's certificate and
    /// has another's library judge each payment's signature.
    @Test func twoCertificatesLeadToASignedPayment() async throws {
        try await Lab.run { lab in
            let seal = try lab.seal("qseal")
            let bank = try Authlib(
                in: lab,
                ["publicKey": seal.publicKeyPEM, "audience": "https://auth.test", "scheme": "berlin-group"])
            try lab.write(lab.root.issue("qwac", as: .client), as: "qwac")
            try lab.write(seal, as: "qseal")
            try lab.scratch.write("bank-ca.pem", lab.root.certificate.pem)
            try lab.scratch.write("bank-next-ca.pem", Issued.root("Next").certificate.pem)
            let ours = [
                "api.bank.example": "a.test", "auth.bank.example": "auth.test",
                "PSDDE-BAFIN-123456": "private_key_jwt",
                "127.0.0.1:8081": "127.0.0.1:\(try lab.reservePort())",
                "    action: allow\n": "    action: allow\n    connect_to: \(bank.nginx.address)\n",
            ]
            let environment = try lab.typingEnvironment()
            var serving: Subprocess?
            var outputs: [String] = []
            for example in try Page("docs/guides/open-banking.md").examples {
                let text = ours.reduce(example.text) { $0.replacing($1.key, with: $1.value) }
                if example.language == "yaml" {
                    if text.contains("uk-open-banking") { try bank.set(["scheme": "uk-open-banking"]) }
                    try lab.scratch.write(
                        "pingate.yaml", text + "dns: {servers: [\"127.0.0.1:\(lab.dns.port)\"]}\n")
                    try serving?.waitWhileRunning(for: "the reload") {
                        serving?.errors.contains("reloaded") == true
                    }
                } else if text.trimmed == "pingate serve" {
                    serving = try Subprocess([Project.binary.text, "serve"], in: lab.scratch.path)
                    try serving?.waitWhileRunning(for: "the gateway") {
                        serving?.errors.contains("serving") == true
                    }
                } else if example.language == "sh" {
                    let outcome = try lab.scratch.run(["sh", "-ec", text], environment: environment)
                    try #require(outcome.status == 0, "line \(example.line): \(outcome)")
                    outputs.append(outcome.output)
                }
            }
            #expect(outputs.count { $0.contains("RCVD") } == 2, "\(outputs)")
            #expect(!lab.scratch["qseal.key"].exists)
            let calls = try bank.events().filter { $0.method == "POST" }
            #expect(calls.map(\.status) == [200, 201, 201])
            #expect(calls.allSatisfy { $0.client == "CN=qwac" })
            #expect(calls.first?.algorithm == "PS256")
        }
    }
}
