import Addresses
import Database
import PKI
import Support

/// The journal of one machine, in a file that any number of processes may have open.
package final class SQLiteJournal: JournalStore {
    let database: Database
    let key: JournalKey

    /// Opens the journal, and creates it if `state` has none.
    package init(state: FilePath, key: JournalKey = .blank, ifOlder: OlderFormat = .upgrade) throws(Problem) {
        self.key = key
        try state.createFolder(permissions: 0o700)
        try Self.folder(in: state).createFolder(permissions: 0o700)
        database = try Database(
            file: Self.file(in: state), schema: Self.schema, creating: true, ifOlder: ifOlder)
    }

    /// Opens the journal for reading, without creating or upgrading one. Nil if no gateway has run there yet.
    package static func existing(in state: FilePath) throws(Problem) -> SQLiteJournal? {
        // The file is tried first, because the confined proxy may open the journal but not list `state`.
        if file(in: state).exists { return try SQLiteJournal(state: state, ifOlder: .leave) }
        // Listing a folder throws if this user may not see into it, which is not the same as no journal.
        for folder in [state, folder(in: state)] {
            guard folder.exists else { return nil }
            _ = try folder.children()
        }
        return nil
    }

    static func folder(in state: FilePath) -> FilePath { state.resolving("journal") }
    static func file(in state: FilePath) -> FilePath { folder(in: state).resolving("journal.db") }

    package func append(_ records: [ViolationRecord], chains: [SeenChain]) throws(Problem) {
        try database.transaction { () throws(Problem) in
            if !records.isEmpty {
                try changeLedger { ledger throws(Problem) in
                    for record in records { try insert(record, in: &ledger) }
                }
            }
            for chain in chains { try merge(chain) }
        }
    }

    /// `sequence` is AUTOINCREMENT, so that a position that a reader holds is never reused after pruning.
    private static let schema = Schema(
        name: "journal", applicationID: 0x7067_6A6C,
        migrations: [
            """
            CREATE TABLE chains (
                id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE, certificates BLOB NOT NULL
            );
            CREATE TABLE violations (
                sequence INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
                count INTEGER NOT NULL, kind TEXT NOT NULL, action TEXT NOT NULL, detail TEXT NOT NULL,
                host TEXT, port INTEGER, address TEXT, caller TEXT, client TEXT, identity TEXT,
                rule_file TEXT, rule_line INTEGER, expected_pins BLOB, seen_pins BLOB,
                chain INTEGER REFERENCES chains
            );
            CREATE INDEX violations_by_time ON violations (time);
            CREATE INDEX violations_by_host ON violations (host, time);
            CREATE INDEX violations_by_kind ON violations (kind, time);
            CREATE INDEX violations_by_chain ON violations (chain) WHERE chain IS NOT NULL;
            CREATE TABLE sightings (
                id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, host TEXT NOT NULL, port INTEGER NOT NULL,
                refusal TEXT, missed_report_only_pins INTEGER NOT NULL, first_seen INTEGER NOT NULL,
                last_seen INTEGER NOT NULL, bytes INTEGER NOT NULL, chain BLOB NOT NULL, path BLOB NOT NULL
            );
            CREATE INDEX sightings_by_age ON sightings (host, port, last_seen, refusal, bytes);
            """,
            // Each index holds every column that can be filtered on, so that a search reads no record.
            """
            ALTER TABLE violations ADD COLUMN fix TEXT;
            ALTER TABLE violations ADD COLUMN failing_certificate INTEGER;
            ALTER TABLE violations ADD COLUMN seal BLOB;
            DROP INDEX violations_by_time;
            DROP INDEX violations_by_host;
            DROP INDEX violations_by_kind;
            CREATE INDEX violations_by_time ON violations (time, sequence, kind, action, count, host, port, caller);
            CREATE INDEX violations_by_host ON violations (host, kind, action, caller, time, count, port);
            CREATE TABLE ledger (
                base INTEGER NOT NULL, base_seal BLOB NOT NULL, head INTEGER NOT NULL, head_seal BLOB NOT NULL,
                broken INTEGER, seal BLOB NOT NULL
            );
            CREATE TABLE bookmarks (name TEXT PRIMARY KEY, sequence INTEGER NOT NULL);
            """,
            """
            ALTER TABLE violations ADD COLUMN method TEXT;
            ALTER TABLE violations ADD COLUMN path TEXT;
            ALTER TABLE violations ADD COLUMN trace_id TEXT;
            CREATE TABLE usage (
                change INTEGER PRIMARY KEY, id INTEGER NOT NULL UNIQUE, kind TEXT NOT NULL, caller TEXT, host TEXT,
                port INTEGER, identity TEXT, serial TEXT, credentials TEXT NOT NULL, signatories TEXT NOT NULL,
                requests INTEGER NOT NULL, reported INTEGER NOT NULL, first_used INTEGER NOT NULL,
                last_used INTEGER NOT NULL
            );
            CREATE INDEX usage_by_age ON usage (last_used);
            """,
        ])
}

extension ViolationKind: SQLStorable {}
extension Violation.Action: SQLStorable {}
