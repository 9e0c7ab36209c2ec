import Database
import Support

/// The last record that a relay copied, and that record's sequence number in the source.
struct RelayProgress: Equatable {
    let sequence: Int64
    let record: ViolationID
}

extension RelayProgress {
    init(_ entry: JournalEntry) { self.init(sequence: entry.position.sequence, record: entry.record.id) }
    init(reading row: inout Row) throws(Problem) {
        self.init(sequence: try row.next(), record: try row.next())
    }
}

/// A journal that a relay can read or fill.
protocol RelayEnd: JournalIntake {
    /// What a relay remembers between calls of `chains`, to be given only the chains that have changed.
    associatedtype ChainMark

    func entries(after position: JournalPosition, limit: Int) throws(Problem) -> [JournalEntry]
    /// The chains that have changed since `mark`, or all chains if it is nil. Updates `mark`.
    func chains(changedSince mark: inout ChainMark?) throws(Problem) -> [SeenChain]
    func progress(of relay: String) throws(Problem) -> RelayProgress?
    func note(_ progress: RelayProgress, of relay: String) throws(Problem)
}

/// Copies what is new in one journal to another. The destination stores the relay's progress, so a
/// destination that is restored from a backup is sent what it lost. It ignores a record that it already has.
final class JournalRelay<Source: RelayEnd, Destination: RelayEnd> {
    private let name: String
    private let source: Source
    private let destination: Destination
    private let includesChains: Bool
    private var mark: Source.ChainMark?
    private let batchSize = 200

    init(named name: String, from source: Source, to destination: Destination, withChains: Bool) {
        includesChains = withChains
        self.name = name
        self.source = source
        self.destination = destination
    }

    /// Copies one batch. Returns whether more may be waiting.
    func step() throws(Problem) -> Bool {
        var nextMark = mark
        // A step that fails leaves no mark, since either end may have lost something by the next step.
        mark = nil
        let entries = try newEntries()
        let chains = includesChains ? try source.chains(changedSince: &nextMark) : []
        if !entries.isEmpty || !chains.isEmpty {
            try destination.append(entries.map(\.record), chains: chains)
        }
        if let last = entries.last { try destination.note(RelayProgress(last), of: name) }
        mark = nextMark
        return entries.count == batchSize
    }

    func drain() throws(Problem) { while try step() {} }

    private func newEntries() throws(Problem) -> [JournalEntry] {
        if let progress = try destination.progress(of: name), progress.sequence > 0 {
            // The last record copied is read again, to check that the source still has it in that place.
            let entries = try source.entries(
                after: JournalPosition(sequence: progress.sequence - 1), limit: batchSize + 1)
            if entries.first.map({ RelayProgress($0) }) == progress { return Array(entries.dropFirst()) }
        }
        // Nothing was copied yet, the source has pruned the last record copied, or the source was replaced.
        return try source.entries(after: JournalPosition(sequence: 0), limit: batchSize)
    }
}

extension SQLiteJournal: RelayEnd {
    /// The mark maps each row's id to its `last_seen`.
    func chains(changedSince mark: inout [Int64: Timestamp]?) throws(Problem) -> [SeenChain] {
        let rows = try database.query("SELECT id, last_seen FROM sightings") { row throws(Problem) in
            try (id: row.next(Int64.self), lastSeen: row.next(Timestamp.self))
        }
        let earliest = rows.filter { mark?[$0.id] != $0.lastSeen }.map(\.lastSeen).min()
        mark = rows.reduce(into: [Int64: Timestamp]()) { $0[$1.id] = $1.lastSeen }
        guard let earliest else { return [] }
        return try seenChains(of: nil, since: earliest)
    }

    /// Progress is stored as a bookmark named `RELAY RECORD-ID`. No sink's bookmark can clash with that,
    /// because the only SQLite destination is the local copy, which has no sinks.
    func progress(of relay: String) throws(Problem) -> RelayProgress? {
        let search: SQL = """
            SELECT sequence, substr(name, \(relay.count + 2)) FROM bookmarks WHERE name GLOB \(relay + " *")
            """
        return try database.query(search, RelayProgress.init(reading:)).first
    }

    func note(_ progress: RelayProgress, of relay: String) throws(Problem) {
        let name = "\(relay) \(progress.record)"
        try database.transaction { () throws(Problem) in
            try database.execute("DELETE FROM bookmarks WHERE name GLOB \(relay + " *")")
            try database.execute("INSERT INTO bookmarks VALUES (\(name), \(progress.sequence))")
        }
    }
}
