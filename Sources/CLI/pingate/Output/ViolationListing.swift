import Addresses
import Journal
import PKI
import Support

/// Prints records as they are read, holding only a page of them.
struct ViolationListing {
    enum Style {
        case json
        case csv
        case table
        case full
    }

    private static let recordColumns = [
        "id", "time", "kind", "action", "count", "host", "port", "address", "caller", "client", "identity",
        "rule", "detail", "fix", "expected_pins", "seen_pins",
    ]
    private static let totalColumns = [
        "host", "kind", "count", "blocked", "reported", "callers", "first", "last",
    ]

    private let style: Style
    private var rows: [[String]] = []
    private(set) var isEmpty = true

    init(style: Style) { self.style = style }

    func begin() { if style == .csv { Terminal.print(csv: Self.recordColumns) } }

    mutating func add(_ record: ViolationRecord) {
        defer { isEmpty = false }
        switch style {
        case .json: Terminal.print(json: record.json)
        case .csv: Terminal.print(csv: record.json.cells(Self.recordColumns))
        case .full: Terminal.print(table: Self.fields(of: record))
        case .table:
            if isEmpty { rows.append(["TIME", "ID", "KIND", "ACTION", "COUNT", "HOST", "CALLER", "DETAIL"]) }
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
            for total in totals { Terminal.print(csv: total.json.cells(Self.totalColumns)) }
        case .table, .full:
            guard !isEmpty else { return }
            Terminal.print(
                table: [["HOST", "KIND", "BLOCKED", "REPORTED", "FIRST", "LAST", "CALLERS"]]
                    + totals.map {
                        [
                            $0.host?.text ?? "-", "\($0.kind)", "\($0.blocked)", "\($0.reported)",
                            "\($0.first)",
                            "\($0.last)", $0.callers.isEmpty ? "-" : $0.callers.joined(separator: ", "),
                        ]
                    })
        }
    }

    mutating func flush() {
        Terminal.print(table: rows)
        rows = []
    }

    private static func fields(of record: ViolationRecord) -> [[String]] {
        func lines(_ name: String, _ values: [String]) -> [[String]] {
            values.enumerated().map { [$0.offset == 0 ? name : "", $0.element] }
        }
        let violation = record.violation
        let single: KeyValuePairs<String, (any CustomStringConvertible)?> = [
            "id": record.id, "time": record.time, "kind": violation.kind, "action": violation.action,
            "count": record.count, "detail": violation.detail, "fix": violation.likelyFix,
            "host": violation.destination,
            "address": violation.address, "caller": violation.caller, "client": violation.client,
            "identity": violation.identity, "rule": violation.rule,
        ]
        let (expected, seen, served) = (
            violation.expectedPins ?? [], violation.seenPins ?? [], violation.chain ?? []
        )
        let seenLines = seen.map { pin in
            let owner = served.first { $0.pin == pin }?.subject ?? "(not served)"
            return
                "\(pin)  \(expected.isEmpty ? "" : expected.contains(pin) ? "pinned      " : "not pinned  ")\(owner)"
        }
        let chain = served.enumerated().map { position, certificate in
            "\(certificate.subject), issued by \(certificate.issuer), until \(certificate.notAfter.day)"
                + (position == record.failingCertificate ? "  <- fails here" : "")
        }
        return single.compactMap { name, value in value.map { [name, $0.description] } }
            + lines("expected pins", expected.map { "\($0)  \(seen.contains($0) ? "seen" : "not seen")" })
            + lines("seen pins", seenLines) + lines("chain", chain)
    }
}

extension JSON {
    fileprivate func cells(_ columns: [String]) -> [String] {
        columns.map { column in members.first { $0.name == column }?.value.cell ?? "" }
    }

    private var cell: String {
        switch self {
        case .null: ""
        case .string(let text): text
        case .array(let items): items.map(\.cell).joined(separator: " ")
        default: text
        }
    }
}

extension Terminal {
    /// RFC 4180. A spreadsheet would run a cell that begins like a formula, so such text gets an apostrophe,
    /// also after a semicolon, where some locales split a line.
    fileprivate static func print(csv cells: [String]) {
        let safe = cells.map { cell in
            var (text, isAtStart) = ("", true)
            for scalar in cell.printable.unicodeScalars {
                if isAtStart, "=+-@＝＋－＠".unicodeScalars.contains(scalar) { text += "'" }
                text += scalar == "\"" ? "\"\"" : String(scalar)
                isAtStart = scalar == ";" || (isAtStart && (scalar.properties.isWhitespace || scalar == "\""))
            }
            return text.unicodeScalars.contains { ",;\" ".unicodeScalars.contains($0) } ? "\"\(text)\"" : text
        }
        Descriptor.standardOutput.writeLine(safe.joined(separator: ",") + "\r")
    }
}
