import Support

/// A stored format, in every version that it has had.
package struct Schema: Sendable {
    /// What errors call the file, as in `keychain`.
    let name: String
    /// Marks the file as one of this kind.
    let applicationID: Int32
    /// A script for each version, oldest first. A released one never changes; add another.
    let migrations: [StaticString]

    package init(name: String, applicationID: Int32, migrations: [StaticString]) {
        self.name = name
        self.applicationID = applicationID
        self.migrations = migrations
    }
}

/// What a connection does with a store that is in an earlier release's format.
package enum OlderFormat: Sendable {
    case upgrade
    /// For commands. An upgrade would shut out the earlier release, which may still be serving.
    case leave
}

extension Database {
    func isOutdated() throws(Problem) -> Bool {
        let version = try readTransaction { () throws(Problem) in try acceptedVersion() }
        return (1..<schema.migrations.count).contains(version)
    }

    /// Brings the file up to date in one transaction. A file that is newer or of another kind is left as it is.
    func migrate() throws(Problem) {
        let version = try readTransaction { () throws(Problem) in try acceptedVersion() }
        // This can be set only before the first table. It lets `PRAGMA incremental_vacuum` give space back.
        if version == 0 { try run(script: "PRAGMA auto_vacuum = INCREMENTAL") }
        try useWriteAheadLog()
        guard version < schema.migrations.count else { return }
        try transaction { () throws(Problem) in
            // Asked again, since another process may have got here first.
            for script in schema.migrations[try acceptedVersion()...] { try run(script: script.description) }
            try run(script: "PRAGMA application_id = \(schema.applicationID)")
            try run(script: "PRAGMA user_version = \(schema.migrations.count)")
        }
    }

    /// The file's format version, or 0 if it is empty. Throws for a newer format or another program's file.
    private func acceptedVersion() throws(Problem) -> Int {
        let version = try value("PRAGMA user_version", as: Int.self) ?? 0
        let kind = try value("PRAGMA application_id", as: Int.self) ?? 0
        let tables = try value("SELECT count(*) FROM sqlite_schema", as: Int.self) ?? 0
        if version == 0, kind == 0, tables == 0 { return 0 }
        guard kind == schema.applicationID, version > 0 else {
            throw Problem(
                "\(file) is a database, but not a pingate \(schema.name)",
                hint: "move it away, or point `state` at another folder")
        }
        guard version <= schema.migrations.count else {
            throw Problem(
                "the \(schema.name) \(file) is in format \(version), from a newer pingate; "
                    + "this one reads up to format \(schema.migrations.count)",
                hint: "upgrade pingate; the file has not been changed")
        }
        return version
    }
}
