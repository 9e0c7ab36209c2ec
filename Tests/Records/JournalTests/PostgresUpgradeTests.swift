import Database
import Support
import TestSupport
import Testing

@testable import Journal

struct PostgresUpgradeTests {
    @Test func aDatabaseInTheFirstFormatGainsColumnsAndUsageAndKeepsItsRows() throws {
        let cluster = try PostgresCluster()
        let server = try PostgresServer(url: cluster.url, passwordFile: cluster.passwordFile)
        func append(_ violation: Violation) throws {
            let record = ViolationRecord(
                id: ViolationID(at: .now), time: .now, violation: violation, count: 1)
            try PostgresJournal(on: server).append([record], chains: [])
        }
        try append(Violation(kind: .denied, action: .blocked, detail: "Old."))
        _ = try cluster.sql(
            """
            ALTER TABLE pingate.violations DROP method, DROP path, DROP trace_id;
            DROP TABLE pingate.usage;
            UPDATE pingate.format SET version = 1
            """)

        let refusal = #expect(throws: Problem.self) {
            try PostgresJournal(on: server, ifOlder: .leave).requireLatestFormat()
        }
        #expect(refusal?.message.contains("from an earlier pingate") == true)
        #expect(try cluster.sql("SELECT version FROM pingate.format").trimmed == "1")

        var denial = Violation(kind: .requestDenied, action: .blocked, detail: "New.")
        denial.method = "POST"
        denial.path = "/pay"
        try append(denial)
        let rows = try cluster.sql(
            "SELECT concat(detail, method, path) FROM pingate.violations ORDER BY sequence")
        #expect(rows.split(whereSeparator: \.isWhitespace) == ["Old.", "New.POST/pay"])
        #expect(try PostgresJournal(on: server).latestUsageChange() == 0)
    }
}
