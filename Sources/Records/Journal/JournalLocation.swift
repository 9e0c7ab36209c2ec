import Support

/// Where a gateway's journal is. Other modules open the journal through this, and so name no kind of store.
package struct JournalLocation: Sendable {
    private let state: FilePath

    package init(state: FilePath) { self.state = state }

    /// Opens the journal for storing records, and creates it if there is none.
    func intake(sealingWith key: JournalKey) throws(Problem) -> sending any JournalIntake {
        try SQLiteJournal(state: state, key: key)
    }

    /// Opens the journal for anything but storing records, which needs the key.
    func open() throws(Problem) -> sending any JournalStore { try SQLiteJournal(state: state) }

    /// The one file that holds a journal which nobody has open.
    package var file: FilePath { SQLiteJournal.file(in: state) }

    /// Writes the journal as it is at one moment to a new file. False if there is no journal.
    package func copy(to target: FilePath) throws(Problem) -> Bool {
        guard let journal = try SQLiteJournal.existing(in: state) else { return false }
        try journal.database.copy(to: target)
        return true
    }

    /// Whether the journal is still in an earlier release's format.
    package func isOutdated() throws(Problem) -> Bool {
        try SQLiteJournal.existing(in: state)?.database.isSnapshot ?? false
    }

    /// Opens the journal for reading, without creating or upgrading one. Nil if no gateway has run there yet.
    package func existing() throws(Problem) -> (any JournalStore)? { try SQLiteJournal.existing(in: state) }
}
