import Foundation
import Support
import TestSupport
import Testing

/// The commands that foretell what the gateway will do must agree with what it does.
struct PredictionTests {
    @Test func pinsTestDoesNotBlameThePinsForAHostThatIsDenied() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \(origin.address)}}")
            #expect(try gateway.call().status == 200)
            try waitUntil("the chain to be journalled") {
                try lab.scratch.pingate("pins", "learn").status == 0
            }
            let stranger = try Issued.root("Stranger").certificate.pin
            try lab.scratch.write("next/a.yaml", "hosts: {a.test: {pins: {ca: [\(stranger)]}}}")
            #expect(try lab.scratch.pingate("pins", "test", "next").status == 1)

            #expect(try gateway.reload("hosts: {a.test: {action: deny}}"))
            let outcome = try lab.scratch.pingate("pins", "test", "next")
            #expect(outcome.status == 0, "\(outcome)")
            #expect(
                outcome.output.hasPrefix("a.test:443 is blocked by today's rules too: denied"), "\(outcome)")
        }
    }

    @Test(arguments: [
        ("action: allow", "a.test:80 is denied (cleartext)", 403),
        ("action: deny", "a.test:80 is denied (denied)", 403),
        ("transport: {cleartext: true}, ports: [443]", "a.test:80 is denied (denied)", 403),
        ("upgrade: true", "a.test:80 is allowed", 200),
        ("upgrade: true, ports: [443]", "a.test:80 is allowed", 200),
    ])
    func explainAgreesWithTheGatewayOnARequestInCleartext(settings: String, summary: String, status: Int)
        async throws
    {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \(origin.address), \(settings)}}")
            #expect(try gateway.wire().get("http://a.test/", host: "a.test").status == status)
            #expect(try origin.requests().count == (status == 200 ? 1 : 0))
            #expect(try gateway.succeed(["explain", "http://a.test/"]).hasPrefix(summary))
        }
    }

    @Test(arguments: [
        ("http://plain.test/", "plain.test:80 is allowed, in cleartext"),
        ("listed.test", "listed.test:443 is allowed"),
        ("auth.test", "auth.test:443 is denied (denied)"),
    ])
    func explainAnswersForACallerThatTheRuleLetsIn(operand: String, summary: String) throws {
        let scratch = try Scratch()
        try scratch.write(
            "pingate.yaml",
            """
            callers: {billing: {password: callers/billing}}
            credentials:
              bank: {type: oauth2, token_url: "https://auth.test/token", client_id: id, secret: bank/secret}
            hosts:
              plain.test: {transport: {cleartext: true}}
              listed.test: {callers: [billing], credential: bank}
            """)
        let outcome = try scratch.pingate("explain", operand)
        #expect(outcome.status == 0, "\(outcome)")
        #expect(outcome.output.hasPrefix(summary), "\(outcome)")
    }
}
