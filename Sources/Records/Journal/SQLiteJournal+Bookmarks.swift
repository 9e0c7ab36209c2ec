import Database
import Support

extension SQLiteJournal {
    package func entries(after position: JournalPosition, limit: Int) throws(Problem) -> [JournalEntry] {
        var decoder = ChainDecoder(for: database)
        return try entries(
            where: "sequence > \(position.sequence) ORDER BY sequence LIMIT \(limit)", decoder: &decoder)
    }

    package func keepBookmarks(named names: Set<String>) throws(Problem) {
        let stored = Set(
            try database.query("SELECT name FROM bookmarks") { row throws(Problem) in
                try row.next(String.self)
            })
        guard stored != names else { return }
        try database.transaction { () throws(Problem) in
            let last = try end().sequence
            for name in stored.subtracting(names) {
                try database.execute("DELETE FROM bookmarks WHERE name = \(name)")
            }
            for name in names.subtracting(stored) {
                try database.execute("REPLACE INTO bookmarks VALUES (\(name), \(last))")
            }
        }
    }

    package func bookmark(named name: String) throws(Problem) -> JournalPosition {
        let stored = try database.value("SELECT sequence FROM bookmarks WHERE name = \(name)", as: Int64.self)
        return JournalPosition(sequence: min(stored ?? .max, try end().sequence))
    }

    package func moveBookmark(named name: String, to position: JournalPosition) throws(Problem) {
        try database.execute("UPDATE bookmarks SET sequence = \(position.sequence) WHERE name = \(name)")
    }
}
