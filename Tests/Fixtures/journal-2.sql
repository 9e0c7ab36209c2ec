-- A journal in format 2, as the gateway wrote it. It never changes: every release must read it.
PRAGMA application_id = 1885825644;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE bookmarks (name TEXT PRIMARY KEY, sequence INTEGER NOT NULL);
CREATE TABLE chains (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE, certificates BLOB NOT NULL
);
CREATE TABLE ledger (
    base INTEGER NOT NULL, base_seal BLOB NOT NULL, head INTEGER NOT NULL, head_seal BLOB NOT NULL,
    broken INTEGER, seal BLOB NOT NULL
);
INSERT INTO "ledger" VALUES(0,X'',2,X'025283AD7D3688BFAD2F87EC450BD89B91C2EA70B718CF7D6E83AAB4295C293E',NULL,X'AF90D91838638BBCF4989ED204E0190F3EC2D9E6F455E82498479276A7514878');
CREATE TABLE sightings (
    id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, host TEXT NOT NULL, port INTEGER NOT NULL,
    refusal TEXT, missed_report_only_pins INTEGER NOT NULL, first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL, bytes INTEGER NOT NULL, chain BLOB NOT NULL, path BLOB NOT NULL
);
CREATE TABLE violations (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
    count INTEGER NOT NULL, kind TEXT NOT NULL, action TEXT NOT NULL, detail TEXT NOT NULL,
    host TEXT, port INTEGER, address TEXT, caller TEXT, client TEXT, identity TEXT,
    rule_file TEXT, rule_line INTEGER, expected_pins BLOB, seen_pins BLOB,
    chain INTEGER REFERENCES chains
, fix TEXT, failing_certificate INTEGER, seal BLOB);
INSERT INTO "violations" VALUES(1,'01a2af3d546ee5b0373276813f48',1798236361838,1,'denied','blocked','The rules do not allow connections to a.test:443.','a.test',443,NULL,NULL,'127.0.0.1:50818',NULL,'pingate.yaml',2,NULL,NULL,NULL,'give a.test a rule with `action: allow`',NULL,X'0F42770166FECE3EDE792D436F0FBA6327289A1E0AC9F5D342347736C14C9316');
INSERT INTO "violations" VALUES(2,'01a2af3d548f6d99c44c5e4e406e',1798236361871,1,'denied','blocked','The rules do not allow connections to b.test:443.','b.test',443,NULL,NULL,'127.0.0.1:50828',NULL,'pingate.yaml',2,NULL,NULL,NULL,'give b.test a rule with `action: allow`',NULL,X'025283AD7D3688BFAD2F87EC450BD89B91C2EA70B718CF7D6E83AAB4295C293E');
CREATE INDEX violations_by_chain ON violations (chain) WHERE chain IS NOT NULL;
CREATE INDEX sightings_by_age ON sightings (host, port, last_seen, refusal, bytes);
CREATE INDEX violations_by_time ON violations (time, sequence, kind, action, count, host, port, caller);
CREATE INDEX violations_by_host ON violations (host, kind, action, caller, time, count, port);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('violations',2);
COMMIT;
