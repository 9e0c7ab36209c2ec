import Addresses
import Journal
import PKI
import PinLifecycle
import Support

/// Prints records as they are read, holding only a page of them.
struct ViolationListing {
    enum Style {
        case json
        case csv
        case table
        /// Every field of one record, with its pins and its chain.
        case full
    }

    private static let recordColumns = [
        "id", "time", "kind", "action", "count", "host", "port", "address", "caller", "client", "identity",
        "rule", "detail", "fix", "expected_pins", "seen_pins", "method", "path",
    ]
    private static let totalColumns = [
        "host", "kind", "count", "blocked", "reported", "callers", "first", "last",
    ]

    private let style: Style
    private var rows: [[String]] = []
    private var table = FittedTable(
        headings: ["TIME", "ID", "KIND", "ACTION", "COUNT", "HOST", "CALLER", "DETAIL"])
    private(set) var isEmpty = true

    init(style: Style) { self.style = style }

    func begin() { if style == .csv { Terminal.print(csv: Self.recordColumns) } }

    mutating func add(_ record: ViolationRecord) {
        defer { isEmpty = false }
        switch style {
        case .json: Terminal.print(json: record.json)
        case .csv: Terminal.print(csv: record.json, columns: Self.recordColumns)
        case .full:
            var fields = FittedTable(headings: nil)
            fields.print(Self.fields(of: record))
        case .table:
            let violation = record.violation
            rows.append([
                "\(record.time)", "\(record.id)", "\(violation.kind)", "\(violation.action)",
                "\(record.count)",
                violation.destination ?? "-", violation.caller ?? violation.client?.ip.description ?? "-",
                violation.detail,
            ])
            if rows.count >= 1000 { flush() }
        }
    }

    mutating func add(_ totals: [ViolationTotal]) {
        isEmpty = totals.isEmpty
        switch style {
        case .json: for total in totals { Terminal.print(json: total.json) }
        case .csv:
            Terminal.print(csv: Self.totalColumns)
            for total in totals { Terminal.print(csv: total.json, columns: Self.totalColumns) }
        case .table, .full:
            guard !isEmpty else { return }
            var summary = FittedTable(headings: [
                "HOST", "KIND", "BLOCKED", "REPORTED", "FIRST", "LAST", "CALLERS",
            ])
            summary.print(totals.map(Self.row))
        }
    }

    mutating func flush() {
        table.print(rows)
        rows = []
    }

    private static func row(of total: ViolationTotal) -> [String] {
        let callers = total.callers.isEmpty ? "-" : total.callers.joined(separator: ", ")
        return [
            total.host?.text ?? "-", "\(total.kind)", "\(total.blocked)", "\(total.reported)",
            "\(total.first)", "\(total.last)", callers,
        ]
    }

    private static func fields(of record: ViolationRecord) -> [[String]] {
        func lines(_ name: String, _ values: [String]) -> [[String]] {
            values.enumerated().map { [$0.offset == 0 ? name : "", $0.element] }
        }
        let violation = record.violation
        let single: KeyValuePairs<String, (any CustomStringConvertible)?> = [
            "id": record.id, "time": record.time, "kind": violation.kind, "action": violation.action,
            "count": record.count, "detail": violation.detail, "fix": violation.likelyFix,
            "host": violation.destination, "method": violation.method, "path": violation.path,
            "address": violation.address, "caller": violation.caller, "client": violation.client,
            "identity": violation.identity, "rule": violation.rule, "trace": violation.traceID,
        ]
        let expected = violation.expectedPins ?? []
        let seen = violation.seenPins ?? []
        let served = violation.chain ?? []

        let expectedLines = expected.map { "\($0)  \(seen.contains($0) ? "seen" : "not seen")" }
        let seenLines = seen.map { pin in
            let subject = served.first { $0.pin == pin }?.subject ?? "(not served)"
            if expected.isEmpty { return "\(pin)  \(subject)" }
            let status = expected.contains(pin) ? "pinned    " : "not pinned"
            return "\(pin)  \(status)  \(subject)"
        }
        let chainLines = served.enumerated().map { position, certificate in
            "\(certificate.subject), issued by \(certificate.issuer), until \(certificate.notAfter.day)"
                + (position == record.failingCertificate ? "  <- fails here" : "")
        }
        var rows = single.compactMap { name, value in value.map { [name, $0.description] } }
        rows += lines("expected pins", expectedLines)
        rows += lines("seen pins", seenLines)
        rows += lines("chain", chainLines)
        if ChainRemedy.kinds.contains(violation.kind) {
            rows.append(["if genuine", "pingate pins accept \(record.id)"])
        }
        return rows
    }
}
