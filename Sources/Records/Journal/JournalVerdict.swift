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

    package internal(set) var records = 0
    package internal(set) var head: JournalLink?
    /// The first hundred.
    package internal(set) var flaws: [Flaw] = []

    package var json: JSON { ["ok": flaws.isEmpty, "records": records, "head": head, "flaws": flaws] }

    mutating func note(_ kind: Flaw.Kind, _ detail: String) {
        if flaws.count < 100 { flaws.append(Flaw(kind: kind, detail: detail)) }
    }

    mutating func noteGap(after last: Int64, through end: Int64) {
        guard end > last else { return }
        note(.gap, end - 1 == last ? "record \(end) is missing" : "records \(last + 1) to \(end) are missing")
    }
}
