import Addresses
import Journal
import PKI
import Support

/// Prints records as they are read, holding only a page of them.
struct ViolationListing {
    enum Style {
        case json
        case table
        case full
    }

    private let style: Style
    private var rows: [[String]] = []
    private(set) var isEmpty = true

    init(style: Style) { self.style = style }

    mutating func add(_ record: ViolationRecord) {
        defer { isEmpty = false }
        switch style {
        case .json: Terminal.print(json: record.json)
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

    mutating func flush() {
        Terminal.print(table: rows)
        rows = []
    }

    private static func fields(of record: ViolationRecord) -> [[String]] {
        func lines(_ name: String, _ values: [some CustomStringConvertible]?) -> [[String]] {
            (values ?? []).enumerated().map { [$0.offset == 0 ? name : "", $0.element.description] }
        }
        let violation = record.violation
        let single: KeyValuePairs<String, (any CustomStringConvertible)?> = [
            "id": record.id, "time": record.time, "kind": violation.kind, "action": violation.action,
            "count": record.count, "detail": violation.detail, "host": violation.destination,
            "address": violation.address, "caller": violation.caller, "client": violation.client,
            "identity": violation.identity, "rule": violation.rule,
        ]
        let chain = violation.chain?.map { "\($0.subject), issued by \($0.issuer), until \($0.notAfter.day)" }
        return single.compactMap { name, value in value.map { [name, $0.description] } }
            + lines("expected pins", violation.expectedPins) + lines("seen pins", violation.seenPins)
            + lines("chain", chain)
    }
}

extension Violation {
    fileprivate var destination: String? {
        host.map { host in port.map { Endpoint(host: host, port: $0).description } ?? host.text }
    }
}
