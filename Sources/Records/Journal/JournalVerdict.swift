import Support

/// What checking every seal showed.
package struct JournalVerdict: Sendable, JSONRepresentable {
    package struct Flaw: Hashable, Sendable, JSONRepresentable {
        package enum Kind: String, Sendable {
            case edited, gap, ledger
            case rolledBack = "rolled-back"
        }

        package let kind: Kind
        package let detail: String

        package var json: JSON { ["kind": kind.rawValue, "detail": detail] }
    }

    private static let flawLimit = 100

    /// How many records were checked.
    package internal(set) var records = 0
    /// The last link of the chain, which a later check can be asked to pass through.
    package internal(set) var head: JournalLink?
    /// The first flaws found, up to `flawLimit`.
    package internal(set) var flaws: [Flaw] = []

    package var json: JSON { ["ok": flaws.isEmpty, "records": records, "head": head, "flaws": flaws] }

    mutating func note(_ kind: Flaw.Kind, _ detail: String) {
        if flaws.count < Self.flawLimit { flaws.append(Flaw(kind: kind, detail: detail)) }
    }

    mutating func noteGap(after last: Int64, through end: Int64) {
        guard end > last else { return }
        let first = last + 1
        note(.gap, first == end ? "record \(end) is missing" : "records \(first) to \(end) are missing")
    }
}
