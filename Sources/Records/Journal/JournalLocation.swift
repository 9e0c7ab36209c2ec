import Support

/// Where a gateway's journal is. Nothing else chooses a kind of store.
package struct JournalLocation: Sendable {
    private let state: FilePath

    package init(state: FilePath) { self.state = state }

    /// Makes the journal if there is none.
    func intake(sealingWith key: JournalKey) throws(Problem) -> sending any JournalIntake {
        try SQLiteJournal(state: state, key: key)
    }

    /// For all but storing records.
    func open() throws(Problem) -> sending any JournalStore { try SQLiteJournal(state: state) }

    /// For readers, which make nothing. Nil if no gateway has run there yet.
    package func existing() throws(Problem) -> (any JournalStore)? { try SQLiteJournal.existing(in: state) }
}
