import Database
import Support

/// A record's place in the chain of seals. Each seal covers the one before it.
package struct JournalLink: Hashable, Sendable, JSONString {
    let sequence: Int64
    let seal: [UInt8]

    package var description: String { "\(sequence):\(seal.hex)" }

    /// The link of the record that follows this one. `chainDigest` is that of the record's certificates.
    func next(holding values: [SQLValue], chainDigest: [UInt8]?, under key: JournalKey) -> JournalLink {
        // A tampered journal may hold any number, so the addition must not trap.
        let nextSequence = sequence &+ 1
        let head: [SQLValue] = [.text("record"), .integer(nextSequence), .blob(seal), chainDigest.sqlValue]
        // A record without a method, a path and a trace is sealed as it was before the journal had those columns.
        let sealed = values.suffix(3) == [.null, .null, .null] ? Array(values.dropLast(3)) : values
        return JournalLink(sequence: nextSequence, seal: key.seal(head + sealed))
    }
}

extension JournalLink {
    /// Parses `SEQUENCE:SEAL`, as `description` writes it.
    package init?(_ text: String) {
        let parts = text.split(separator: ":", omittingEmptySubsequences: false)
        guard parts.count == 2, let sequence = Int64(digits: parts[0]), let seal = [UInt8](hex: parts[1])
        else { return nil }
        self.init(sequence: sequence, seal: seal)
    }
}
