import Foundation
import PKI
import Support
import TestSupport
import Testing

struct AuditTests {
    /// Apart from the sandbox, which depends on the kernel that runs the tests.
    static func failures(in report: Document) -> Set<String> {
        Set(report["checks"].items.filter { $0["status"].text == "fail" }.compactMap { $0["id"].text })
            .subtracting(["sandbox"])
    }

    @Test func aNewDeploymentPassesEveryControl() async throws {
        try await Lab.run { lab in
            _ = try lab.idleGateway()
            let outcome = try lab.scratch.pingate("audit", "--json")
            let report = try Document(parsing: outcome.output)
            #expect(Self.failures(in: report).isEmpty, "\(outcome)")
            #expect(report["exceptions"].items.isEmpty, "\(outcome)")
            #expect(outcome.status == (report["failed"].number == 0 ? 0 : 1))
            #expect(Set(report["checks"].items.compactMap { $0["control"].text }).count == 13)
            #expect(report["checks"].items.allSatisfy { !$0["evidence"].items.isEmpty })
        }
    }

    @Test func eachWeaknessFailsWithItsPlaceAndFix() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            let ending = try lab.root.issue(
                "payments", as: .client, validity: (.now - .days(1))...(.now + .days(3)))
            try lab.scratch.write("id.pem", ending.chainPEM + ending.keyPEM)
            try gateway.succeed([
                "identity", "import", "payments", "id.pem", "--exportable", "--protection", "when-unlocked",
            ])
            try gateway.store("short", as: "pingate/console")
            try lab.scratch.shell("mv keychain.key state/; chmod 644 state/keychain.key")
            try lab.scratch.write(
                "pins/My App.plist",
                """
                <plist><dict><key>NSAppTransportSecurity</key><dict><key>NSExceptionDomains</key><dict><key>legacy.test</key><dict>
                <key>NSExceptionAllowsInsecureHTTPLoads</key><true/>
                <key>NSExceptionMinimumTLSVersion</key><string>TLSv1.0</string>
                <key>NSExceptionRequiresForwardSecrecy</key><false/>
                </dict></dict></dict></dict></plist>
                """)
            try gateway.configure(
                """
                defaults: {private: true}
                hosts:
                  a.test: {identity: payments, revocation: off, transport: {weak_certificates: true}}
                  b.test: {pins: {ca: ["\(Lab.strayPin(1))"], enforce: false}}
                callers: {all: {networks: [0.0.0.0/0]}}
                keychain: {key_file: state/keychain.key}
                monitoring: {console: {token: pingate/console}}
                # password: hunter2
                """)
            let outcome = try lab.scratch.pingate(
                "audit", "--json", environment: ["SSLKEYLOGFILE": "keys.log"])
            let report = try Document(parsing: outcome.output)
            #expect(outcome.status == 1)
            #expect(!outcome.output.contains("hunter2"))
            #expect(
                Self.failures(in: report) == [
                    "keychain-secret-apart", "file-permissions", "no-written-secrets", "no-key-logging",
                    "no-weak-certificates",
                    "keys-current", "callers-known", "console-token", "keychain-locks", "keys-not-exportable",
                    "no-cleartext",
                    "tls-version", "forward-secrecy", "chains-judged", "private-addresses", "partners-pinned",
                    "pins-enforced",
                    "backup-pins",
                ])
            #expect(
                report["checks"].items.allSatisfy { ($0["status"].text == "fail") == ($0["fix"].text != nil) }
            )
            #expect(!outcome.output.contains("could not be examined"), "\(outcome)")
            #expect(
                report["exceptions"].items.filter { $0["pattern"].text == "legacy.test" }.compactMap {
                    $0["line"].number
                }.sorted() == [2, 3, 4])

            let text = try lab.scratch.pingate("audit")
            #expect(text.status == 1)
            #expect(text.output.contains("pins/My App.plist:3: legacy.test has `transport.min_tls: 1.0`"))
            let run = try Document(parsing: lab.scratch.pingate("audit", "--format", "sarif").output)["runs"][
                0]
            let result = run["results"].first("ruleId", is: "no-cleartext")
            let place = result["locations"][0]["physicalLocation"]
            #expect(run["results"].items.allSatisfy { $0["kind"].text == "fail" })
            #expect(result["level"].text == "error")
            #expect(place["artifactLocation"]["uri"].text == "pins/My%20App.plist")
            #expect(place["region"]["startLine"].number == 2)
            #expect(
                run["tool"]["driver"]["rules"][result["ruleIndex"].number ?? 0]["id"].text == "no-cleartext")
        }
    }

    @Test func whatCannotBeExaminedDoesNotPass() throws {
        let scratch = try Scratch()
        try scratch.write("pingate.yaml", "")
        let outcome = try scratch.pingate("audit", "--json")
        #expect(outcome.status == 1)
        #expect(try Self.failures(in: Document(parsing: outcome.output)).contains("key-strength"))
        #expect(try scratch.pingate("audit", "--format", "xml").status == 2)
    }

    @Test func anEditedJournalIsFoundByVerifyAndByTheAudit() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway("defaults: {action: deny}")
            for host in ["a.test", "b.test"] { _ = try gateway.connect(host + ":443") }
            _ = try gateway.violations(atLeast: 2)
            #expect(try gateway.succeed(["journal", "verify"]).hasPrefix("intact: 2 records\nhead: 2:"))
            try gateway.stop()
            let edit =
                "import sqlite3\nwith sqlite3.connect('state/journal/journal.db') as db: db.execute('UPDATE violations SET port = 1 WHERE sequence = 2')"
            try lab.scratch.run([Lab.python, "-c", edit])
            let outcome = try lab.scratch.pingate("journal", "verify")
            #expect(outcome.status == 1, "\(outcome)")
            #expect(outcome.output.hasPrefix("edited  record 2,"), "\(outcome)")
            #expect(
                try Self.failures(in: Document(parsing: lab.scratch.pingate("audit", "--json").output)) == [
                    "journal-intact"
                ])
        }
    }
}
