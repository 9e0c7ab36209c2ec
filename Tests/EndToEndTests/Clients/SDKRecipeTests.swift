import Foundation
import Support
import TestSupport
import Testing

/// The recipes of docs/clients.md for libraries that `pingate run` is not enough for. The bank's name is replaced
/// by a loopback address, so a library that goes around the gateway looks nothing up and finds only the mock.
struct SDKRecipeTests {
    private struct Site {
        let origin: Origin
        let gateway: Gateway
        private let lab: Lab

        init(in lab: Lab) throws {
            self.lab = lab
            origin = try lab.origin(
                .init(serving: lab.root.server("127.0.0.1"), clientsFrom: lab.root),
                script: #"respond('{"object": "balance", "available": [{"amount": 4200}]}')"#)
            gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                "hosts: {\"\(origin.address)\": {identity: payments, private: true}}")
        }

        /// Runs a recipe's program under `pingate run`, without the lines that have `omitted` in them.
        func run(_ recipe: String, omitting omitted: String? = nil) throws -> Outcome {
            let examples = try Page("docs/clients.md").examples
            let program = try #require(examples.first { $0.heading == recipe && $0.language == "python" })
                .text
            try #require(program.contains("https://\(Bank.host)"))
            let lines = program.replacing(Bank.host, with: origin.address).split(separator: "\n")
            let kept = lines.filter { line in omitted.map { !line.contains($0) } ?? true }
            return try lab.scratch.pingate(
                "run", "--", Project.toolsPython.text, "-c", kept.joined(separator: "\n"),
                environment: ["STRIPE_API_KEY": "sk_test_lab", "HOME": lab.scratch.path.text])
        }
    }

    @Test(arguments: ["Stripe", "Python aiohttp"])
    func theRecipeReachesTheBankUnderTheGatewaysIdentity(recipe: String) async throws {
        try await Lab.run { lab in
            let site = try Site(in: lab)
            let outcome = try site.run(recipe)
            #expect(outcome.output.contains("4200"), "\(outcome)")
            #expect(try site.origin.connections().map(\.client) == ["payments"])
        }
    }

    @Test func stripeRefusesTheGatewayWithItsOwnBundle() async throws {
        try await Lab.run { lab in
            let site = try Site(in: lab)
            let outcome = try site.run("Stripe", omitting: "ca_bundle_path")
            #expect(outcome.errors.contains("CERTIFICATE_VERIFY_FAILED"), "\(outcome)")
            #expect(try site.gateway.violations(atLeast: 1).first?.kind == "ca-refused")
            #expect(try site.origin.requests().isEmpty)
        }
    }

    @Test func aiohttpGoesAroundTheGatewayUnlessToldToTrustTheEnvironment() async throws {
        try await Lab.run { lab in
            let site = try Site(in: lab)
            #expect(try site.run("Python aiohttp", omitting: "trust_env").status != 0)
            #expect(try site.origin.connections().map(\.sawCertificate) == [false])
            try site.gateway.stop()
            #expect(try site.gateway.violations().isEmpty)
        }
    }
}
