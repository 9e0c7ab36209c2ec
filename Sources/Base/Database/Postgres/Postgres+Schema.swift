import Support

extension Postgres {
    /// The statements of each version, oldest first. A released version never changes; add another.
    private static let migrations: [[SQL]] = [
        [
            "CREATE TABLE pingate.format AS SELECT 0::bigint AS version",
            """
            CREATE TABLE pingate.keychain_head (
                one boolean PRIMARY KEY DEFAULT true CHECK (one),
                revision bigint NOT NULL, keyring bytea NOT NULL, catalog bytea NOT NULL)
            """,
            "CREATE TABLE pingate.keychain_items (id bytea PRIMARY KEY, body bytea NOT NULL)",
            """
            CREATE TABLE pingate.violations (
                sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text NOT NULL UNIQUE,
                time bigint NOT NULL, count bigint NOT NULL, kind text NOT NULL, action text NOT NULL,
                detail text NOT NULL, host text, port bigint, address text, caller text, client text,
                identity text, rule_file text, rule_line bigint, expected_pins bytea, seen_pins bytea,
                fix text, failing_certificate bigint, chain bytea)
            """,
            """
            CREATE TABLE pingate.sightings (
                change bigint GENERATED ALWAYS AS IDENTITY UNIQUE, digest bytea PRIMARY KEY,
                host text NOT NULL, port bigint NOT NULL, chain bytea NOT NULL, path bytea NOT NULL,
                refusal text, missed_report_only_pins bigint NOT NULL, first_seen bigint NOT NULL,
                last_seen bigint NOT NULL)
            """,
            """
            CREATE TABLE pingate.bookmarks (
                name text PRIMARY KEY, sequence bigint NOT NULL, record text NOT NULL, moved bigint NOT NULL)
            """,
        ],
        [
            "ALTER TABLE pingate.violations ADD COLUMN method text, ADD COLUMN path text, ADD COLUMN trace_id text",
            """
            CREATE TABLE pingate.usage (
                change bigint NOT NULL UNIQUE, id bigint PRIMARY KEY, kind text NOT NULL, caller text, host text,
                port bigint, identity text, serial text, credentials text NOT NULL, signatories text NOT NULL,
                requests bigint NOT NULL, reported bigint NOT NULL, first_used bigint NOT NULL,
                last_used bigint NOT NULL)
            """,
        ],
    ]

    /// Brings the tables up to date in one step. Those of a newer pingate are left as they are.
    func migrate() throws(Problem) {
        let version = try acceptedVersion()
        guard version < Self.migrations.count, version == 0 || ifOlder == .upgrade else { return }
        let encoding = try value("SELECT current_setting('server_encoding')", as: String.self)
        guard encoding == "UTF8" || encoding == "SQL_ASCII" else {
            throw Problem("the database cannot hold all of Unicode", hint: "create it with ENCODING 'UTF8'")
        }
        try transaction(taking: .schema) { () throws(Problem) in
            // Even with IF NOT EXISTS, this takes a right that the user of an administrator's schema may lack.
            if try value("SELECT count(*) FROM pg_namespace WHERE nspname = 'pingate'", as: Int.self) == 0 {
                try execute("CREATE SCHEMA pingate")
            }
            // Asked again, since another replica may have got here first.
            for statement in Self.migrations[try acceptedVersion()...].joined() { try execute(statement) }
            try execute("UPDATE pingate.format SET version = \(Self.migrations.count)")
        }
    }

    /// Throws if the tables have been left in an earlier release's format.
    package func requireLatestFormat() throws(Problem) {
        let version = try acceptedVersion()
        guard version < Self.migrations.count else { return }
        throw Problem(
            "the database is in format \(version), from an earlier pingate",
            hint: "use that release's command, until a replica of this one has started")
    }

    /// The database's format version, or 0 if it has no tables of ours. Throws for a newer format.
    private func acceptedVersion() throws(Problem) -> Int {
        let search: SQL =
            "SELECT count(*) FROM pg_tables WHERE schemaname = 'pingate' AND tablename = 'format'"
        guard try value(search, as: Int.self) == 1 else { return 0 }
        guard let version = try value("SELECT version FROM pingate.format", as: Int.self), version > 0 else {
            throw Self.damage("it does not say what format it is in")
        }
        guard version <= Self.migrations.count else {
            throw Problem(
                "the database is in format \(version), from a newer pingate; "
                    + "this one reads up to format \(Self.migrations.count)",
                hint: "upgrade pingate; the database has not been changed")
        }
        return version
    }
}
