import Foundation
import Support
import TestSupport
import Testing

struct ReportOnlyPinTests {
    @Test(arguments: [true, false])
    func theCommandsSayWhatCallersWillGet(hasCredential: Bool) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                secrets: ["psp/live": "key"],
                """
                credentials: {psp: {type: header, secret: psp/live}}
                hosts: {a.test: {connect_to: \(origin.address), credential: \(hasCredential ? "psp" : "none")}}
                """)
            #expect(try gateway.call().status == 200)
            try waitUntil("the chain to be journalled") {
                try lab.scratch.pingate("pins", "learn").status == 0
            }
            let stranger = try Issued.root("Stranger").certificate.pin
            try lab.scratch.write(
                "next/a.yaml", "hosts: {a.test: {pins: {ca: [\(stranger)], enforce: false}}}")
            let trial = try lab.scratch.pingate("pins", "test", "next")

            try lab.scratch.shell("mv next/a.yaml pins")
            #expect(try gateway.reload())
            #expect(try gateway.call().status == (hasCredential ? 503 : 200))
            #expect(try origin.requests().count == (hasCredential ? 1 : 2))
            let probe = try lab.scratch.pingate("probe", "a.test")
            for outcome in [trial, probe] {
                #expect(outcome.status == (hasCredential ? 1 : 0), "\(outcome)")
                #expect(outcome.output.contains("credential-unavailable") == hasCredential, "\(outcome)")
            }
            #expect(try lab.scratch.pingate("check").errors.contains("get 503") == hasCredential)
            #expect(try lab.scratch.pingate("explain", "a.test").output.contains("get 503") == hasCredential)
            #expect(try lab.scratch.pingate("pins", "learn", "--probe", "a.test").status == 0)
        }
    }

    @Test func checkWarnsOfThemOnATokenHostToo() throws {
        let scratch = try Scratch()
        try scratch.write(
            "pingate.yaml",
            """
            credentials:
              bank: {type: oauth2, token_url: "https://auth.test/token", client_id: id, secret: bank/secret}
            hosts:
              a.test: {credential: bank}
              auth.test: {pins: {ca: [\(Issued.root("Bank").certificate.pin)], enforce: false}}
            """)
        let outcome = try scratch.pingate("check")
        #expect(outcome.errors.contains("pingate.yaml:5: these pins are report-only, but"), "\(outcome)")
    }
}
