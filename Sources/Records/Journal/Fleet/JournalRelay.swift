import Database
import Support

/// The last record that a relay carried, and its number where it came from.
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
    /// What a reader remembers between calls of `chains`.
    associatedtype ChainMark

    func entries(after position: JournalPosition, limit: Int) throws(Problem) -> [JournalEntry]
    /// All of them, for a mark that is nil.
    func chains(changedSince mark: inout ChainMark?) throws(Problem) -> [SeenChain]
    func progress(of relay: String) throws(Problem) -> RelayProgress?
    func note(_ progress: RelayProgress, of relay: String) throws(Problem)
}

/// Carries what is new in one journal to another. Its progress is kept at the destination, so one that is
/// restored from a backup gets again what it lost. A destination ignores a record that it has.
final class JournalRelay<Source: RelayEnd, Destination: RelayEnd> {
    private let name: String
    private let source: Source
    private let destination: Destination
    private let carriesChains: Bool
    private var mark: Source.ChainMark?
    private let batchSize = 200

    init(named name: String, from source: Source, to destination: Destination, withChains: Bool) {
        carriesChains = withChains
        self.name = name
        self.source = source
        self.destination = destination
    }

    /// Carries one batch. Returns whether more may be waiting.
    func step() throws(Problem) -> Bool {
        // After a failure there is no mark, since either end may since have lost something.
        var next = mark.take()
        let (entries, chains) = (
            try newEntries(), carriesChains ? try source.chains(changedSince: &next) : []
        )
        if !entries.isEmpty || !chains.isEmpty {
            try destination.append(entries.map(\.record), chains: chains)
        }
        if let last = entries.last { try destination.note(RelayProgress(last), of: name) }
        mark = next
        return entries.count == batchSize
    }

    func drain() throws(Problem) { while try step() {} }

    private func newEntries() throws(Problem) -> [JournalEntry] {
        if let progress = try destination.progress(of: name), progress.sequence > 0 {
            let entries = try source.entries(
                after: JournalPosition(sequence: progress.sequence - 1), limit: batchSize + 1)
            if entries.first.map({ RelayProgress($0) }) == progress { return Array(entries.dropFirst()) }
        }
        // The source has pruned that record, or is not the journal that it was.
        return try source.entries(after: JournalPosition(sequence: 0), limit: batchSize)
    }
}

extension SQLiteJournal: RelayEnd {
    /// The mark is when each row was last seen.
    func chains(changedSince mark: inout [Int64: Timestamp]?) throws(Problem) -> [SeenChain] {
        let rows = try database.query("SELECT id, last_seen FROM sightings") { row throws(Problem) in
            try (row.next(Int64.self), row.next(Timestamp.self))
        }
        let earliest = rows.filter { mark?[$0.0] != $0.1 }.map(\.1).min()
        mark = Dictionary(rows) { $1 }
        guard let earliest else { return [] }
        return try seenChains(of: nil, since: earliest)
    }

    // Only a copy is ever a destination. It has no sinks, so its bookmarks are free for this.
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
