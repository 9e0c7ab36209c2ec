import Foundation
import Support
import TestSupport
import Testing

struct ViolationsCommandTests {
    static let rules = "defaults: {action: deny}\nhosts: {open.test: {action: allow}}"

    @Test func recordsOutliveTheGatewayAndCanBeFiltered() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(Self.rules)
            let first = try gateway.expectRefusal(gateway.connect("a.test:443"), 403, .denied)
            try gateway.stop()
            try gateway.start()
            _ = try (
                gateway.connect("b.test:8443"), gateway.wire().get("http://open.test/", host: "open.test")
            )
            try gateway.stop()
            try gateway.configure("hosts: {a.test: {pins: broken}}")

            func hosts(_ filter: String...) throws -> [String?] {
                try (gateway.succeed(["violations", "--json"] + filter).decodedLines() as [Gateway.Record])
                    .map(\.host)
            }
            #expect(try hosts() == ["a.test", "b.test", "open.test"])
            #expect(try hosts("--since", "1h").count == 3)
            #expect(try hosts("--host", "B.test.") == ["b.test"])
            #expect(try hosts("--host", "b.test:443").isEmpty)
            #expect(try hosts("--kind", "cleartext") == ["open.test"])
            #expect(try hosts("--since", "9999-01-01").isEmpty)
            #expect(try hosts(first.id) == ["a.test"])
            #expect(try gateway.succeed(["violations"]).split(separator: "\n").count == 4)
            #expect(try gateway.succeed(["violations", first.id]).contains("pingate.yaml:1"))
        }
    }

    @Test func aMismatchIsExplainedSummedUpAndSafeInASpreadsheet() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.intermediate("x;=cmd|\"calc\"\u{1B}[2J").server("a.test")))
            let gateway = try lab.idleGateway()
            try lab.scratch.write("=1+1.yaml", "hosts: {a.test: {pins: {ca: [\"\(Lab.strayPin(1))\"]}}}")
            try gateway.configure(
                "hosts: {a.test: {connect_to: \(origin.address)}}\npin_files: [\"=1+1.yaml\"]")
            try gateway.start()
            for _ in 1...3 { _ = try gateway.connect() }
            let full = try gateway.succeed(["violations", gateway.violations(atLeast: 3)[0].id])
            for part in [
                "\(Lab.strayPin(1))  not seen", "\(lab.root.certificate.pin)  not pinned", "=1+1.yaml:1",
                "ask the origin's",
            ] {
                #expect(full.contains(part), "\(full)")
            }
            #expect(
                try gateway.succeed(["violations", "--summary"]).contains(/a\.test +pin-mismatch +3 +0\s/))

            let csv = try gateway.succeed(["violations", "--csv", "--limit", "1"])
            let reader = "import csv, json, sys; print(json.dumps(list(csv.DictReader(sys.stdin))))"
            let rows = try Document(
                parsing: lab.scratch.run([Lab.python, "-c", reader], input: Array(csv.utf8)).output)
            #expect(rows.items.map { $0["rule"].text } == ["'=1+1.yaml:1"])
            #expect(rows[0]["detail"].text?.contains(";'=cmd") == true)
            #expect(!(csv + full).contains("\u{1B}"))
        }
    }

    @Test func aJournalThatCannotBeWrittenStallsNothingAndIsShown() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let admin = try lab.admin()
            let gateway = try lab.gateway(to: origin, admin.setting)
            func change(_ statement: String) throws {
                let script =
                    "import sqlite3, sys; sqlite3.connect('state/journal/journal.db').execute(sys.argv[1])"
                try #require(lab.scratch.run([Lab.python, "-c", script, statement]).status == 0)
            }
            try change(
                "CREATE TRIGGER broken BEFORE INSERT ON violations BEGIN SELECT RAISE(ABORT, 'no room'); END")
            #expect(try gateway.wire().get("http://a.test/").status == 403)
            #expect(try origin.sawNothing())
            try admin.waitFor("violations_waiting", toBe: 1)
            #expect(try gateway.fetch().status == 200)
            #expect(try admin.api("status")["problems"].items.count == 1)
            try change("DROP TRIGGER broken")
            #expect(try gateway.violations(atLeast: 1).map(\.kind) == ["cleartext"])
        }
    }

    @Test func retentionIsAsConfigured() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(Self.rules)
            try gateway.expectRefusal(gateway.connect(), 403, .denied)
            try gateway.stop()
            try gateway.configure("monitoring: {journal: {max_age: 1ms, max_size: 1GB}}")
            try gateway.start()
            try waitUntil("the record to go") { try gateway.violations().isEmpty }
            #expect(try gateway.succeed(["journal", "verify"]).hasPrefix("intact: 0 records"))
        }
    }

    @Test func aStormIsCountedExactlyAndEveryIdIsFound() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(Self.rules)
            let bodies = try (0..<300).map { _ in try gateway.connect().body }
            let records = try gateway.violations(atLeast: 300)
            #expect(records.count < 100)
            #expect(records.map { record in bodies.count { $0.contains(record.id) } } == records.map(\.count))
        }
    }

    @Test func aFollowerMayStartBeforeTheJournalExists() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            try gateway.configure(Self.rules)
            let follower = try Subprocess(
                [Project.binary.text, "violations", "--follow", "--json"], in: lab.scratch.path)
            try gateway.start()
            for host in ["a.test", "b.test"] {
                _ = try gateway.connect("\(host):443")
                try follower.waitWhileRunning(for: host) { follower.output.contains(host) }
            }
            #expect(try follower.output.decodedLines() == gateway.violations())
        }
    }

    @Test func noJournalIsNoViolationsAndBadFiltersAreExplained() throws {
        let scratch = try Scratch()
        try scratch.write("pingate.yaml", "")
        let empty = try scratch.pingate("violations", "--json")
        #expect(empty.status == 0)
        #expect(empty.output.isEmpty)
        #expect(!scratch["state"].exists)
        #expect(try scratch.pingate("violations", String(repeating: "0", count: 28)).status == 1)
        for (option, value, hint) in [
            ("--kind", "pin-mismach", "pin-mismatch?"), ("--since", "yesterday", "1h"),
        ] {
            let outcome = try scratch.pingate("violations", option, value)
            #expect(outcome.status == 2)
            #expect(outcome.errors.contains(hint))
        }
    }
}
