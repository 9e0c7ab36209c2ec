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
            #expect(try hosts() == ["a.test", "b.test", "open.test"] && hosts("--since", "1h").count == 3)
            #expect(try hosts("--host", "B.test.") == ["b.test"] && hosts("--host", "b.test:443").isEmpty)
            #expect(
                try hosts("--kind", "cleartext") == ["open.test"] && hosts("--since", "9999-01-01").isEmpty)
            #expect(try hosts(first.id) == ["a.test"])
            #expect(try gateway.succeed(["violations"]).split(separator: "\n").count == 4)
            #expect(try gateway.succeed(["violations", first.id]).contains("pingate.yaml:1"))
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
        #expect(empty.status == 0 && empty.output.isEmpty && !scratch["state"].exists)
        #expect(try scratch.pingate("violations", String(repeating: "0", count: 28)).status == 1)
        for (option, value, hint) in [
            ("--kind", "pin-mismach", "pin-mismatch?"), ("--since", "yesterday", "1h"),
        ] {
            let outcome = try scratch.pingate("violations", option, value)
            #expect(outcome.status == 2 && outcome.errors.contains(hint))
        }
    }
}
