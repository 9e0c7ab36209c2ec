import Foundation
import Support
import TestSupport
import Testing

extension Gateway {
    /// A line of `pingate violations --json`.
    struct Record: Decodable, Equatable {
        let id: String
        let time: String
        let kind: String
        let action: String
        let host: String?
        let port: UInt16?
        let address: String?
        let caller: String?
        let client: String?
        let identity: String?
        let rule: String?
        let method: String?
        let path: String?
        let detail: String
        let expectedPins: [String]?
        let seenPins: [String]?
        let chain: [String]?
        let count: Int
    }

    /// The journal, once it counts at least that many occurrences. To be sure that no more will come,
    /// `stop` first.
    func violations(atLeast count: Int = 0) throws -> [Record] {
        try journal(awaiting: "\(count) violations") { $0.map(\.count).reduce(0, +) >= count }
    }

    /// Checks all that a refusal promises: its status line, Proxy-Status, a plain body with the id, a record
    /// in the journal and the same in the log. Returns the record.
    @discardableResult
    func expectRefusal(
        _ answer: Message, _ status: Int, _ kind: ViolationKind,
        sourceLocation: SourceLocation = #_sourceLocation
    ) throws -> Record {
        try #require(answer.line == "HTTP/1.1 \(status) \(kind)", "\(answer)", sourceLocation: sourceLocation)
        let proxyStatus = answer["Proxy-Status"] ?? ""
        #expect(proxyStatus.contains(/^pingate; ?error=[a-z_]+/), "\(answer)", sourceLocation: sourceLocation)
        #expect(answer["Content-Type"]?.hasPrefix("text/plain") == true, sourceLocation: sourceLocation)

        func isNamed(_ record: Record) -> Bool { answer.body.contains(record.id) }
        let records = try journal(awaiting: "the record of \(answer.body)") { $0.contains(where: isNamed) }
        let record = try #require(records.first(where: isNamed), sourceLocation: sourceLocation)
        #expect(record.kind == kind.rawValue, sourceLocation: sourceLocation)
        #expect(record.action == "blocked", sourceLocation: sourceLocation)
        #expect(!record.detail.isEmpty, sourceLocation: sourceLocation)
        #expect(Timestamp(rfc3339: record.time) != nil, sourceLocation: sourceLocation)

        func logged() throws -> [Record] {
            try logText.split(separator: "\n").filter {
                $0.contains("\"id\":\"\(record.id)\"") && $0.hasSuffix("}")
            }
            .joined(separator: "\n").decodedLines()
        }
        try waitUntil("the log line of \(record.id)") { try !logged().isEmpty }
        #expect(try logged() == [record], sourceLocation: sourceLocation)
        return record
    }

    private func journal(awaiting what: String, _ holds: ([Record]) -> Bool) throws -> [Record] {
        var records: [Record] = []
        try waitUntil("\(what); the journal has \(records)", seconds: 30) {
            records = try succeed(["violations", "--json"]).decodedLines()
            if !holds(records) { usleep(100_000) }
            return holds(records)
        }
        return records
    }
}
