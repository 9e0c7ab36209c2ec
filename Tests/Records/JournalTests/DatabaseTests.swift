import Database
import Foundation
import Support
import TestSupport
import Testing

struct DatabaseTests {
    static let notes: StaticString = "CREATE TABLE notes (text TEXT UNIQUE, data BLOB)"
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    func open(_ migrations: [StaticString] = [notes], kind: Int32 = 1, creating: Bool = true) throws
        -> Database
    {
        let schema = Schema(name: "notebook", applicationID: kind, migrations: migrations)
        return try Database(file: scratch["n.db"], schema: schema, creating: creating)
    }

    @Test(arguments: ["", "'); DROP TABLE notes; --", "a\0b", "größe ?"])
    func valuesAreBoundAndComeBackWhole(text: String) throws {
        let database = try open()
        #expect(try database.execute("INSERT INTO notes VALUES (\(text), \(Array(text.utf8)))") == 1)
        #expect(try database.value("SELECT text FROM notes", as: String.self) == text)
        #expect(try database.value("SELECT data FROM notes", as: [UInt8].self) == Array(text.utf8))
    }

    @Test func nullIsNotAnEmptyValue() throws {
        let database = try open()
        try database.execute("INSERT INTO notes VALUES (\(String?.none), \([UInt8]()))")
        let rows = try database.query("SELECT * FROM notes") { row throws(Problem) in
            try (row.next(String?.self), row.next([UInt8]?.self))
        }
        try #require(rows.count == 1)
        #expect(rows[0] == (nil, []))
    }

    @Test func aColumnOfTheWrongTypeIsDamage() throws {
        let database = try open()
        for sql in ["SELECT 'x'", "SELECT NULL", "SELECT 1.5", "SELECT 65536"] as [SQL] {
            let problem = #expect(throws: Problem.self) { try database.value(sql, as: UInt16.self) }
            #expect(problem?.message.contains("is damaged") == true)
        }
    }

    @Test func aFailedTransactionLeavesNothing() throws {
        let database = try open()
        #expect(throws: Problem.self) {
            try database.transaction { () throws(Problem) in
                for _ in 1...2 { try database.execute("INSERT INTO notes VALUES ('same', NULL)") }
            }
        }
        #expect(try database.value("SELECT count(*) FROM notes", as: Int.self) == 0)
    }

    @Test func filesAreDurableAndForTheOwnerAlone() throws {
        let database = try open()
        #expect(try scratch.shell("stat -c %a n.db n.db-wal n.db-shm") == "600\n600\n600\n")
        #expect(try database.value("PRAGMA synchronous", as: Int.self) == 2)
        #expect(try database.value("PRAGMA temp_store", as: Int.self) == 2)
    }

    @Test func aMissingFileIsNotMadeUnasked() throws {
        #expect(throws: Problem.self) { try open(creating: false) }
        #expect(!scratch["n.db"].exists)
    }

    @Test func anOlderFileIsMigratedWithItsRows() throws {
        try open().execute("INSERT INTO notes VALUES ('kept', NULL)")
        #expect(throws: Problem.self) { try open([Self.notes, "DELETE FROM notes; NONSENSE"]) }
        let database = try open([Self.notes, "ALTER TABLE notes ADD stars INTEGER DEFAULT 3"])
        #expect(try database.value("SELECT text || stars FROM notes", as: String.self) == "kept3")
    }

    @Test func aNewerOrForeignFileIsRefusedUntouched() throws {
        _ = try open([Self.notes, "CREATE TABLE more (x)"])
        let before = try scratch["n.db"].read(limit: 1 << 20)
        #expect(#expect(throws: Problem.self) { try open() }?.message.contains("newer pingate") == true)
        let foreign = #expect(throws: Problem.self) { try open(kind: 2) }
        #expect(foreign?.message.contains("not a pingate notebook") == true)
        #expect(try scratch["n.db"].read(limit: 1 << 20) == before)
    }

    @Test func aFullDiskIsNotCalledDamage() throws {
        let database = try open()
        try database.execute("PRAGMA max_page_count = 8")
        let full = #expect(throws: Problem.self) {
            try database.execute("INSERT INTO notes VALUES ('big', zeroblob(100000))")
        }
        #expect(full?.message.hasSuffix("the disk is full") == true)
        try database.checkIntegrity()
    }

    @Test func aFileOfSomethingElseIsDamage() throws {
        try scratch.write("n.db", String(repeating: "not a database\n", count: 100))
        #expect(#expect(throws: Problem.self) { try open() }?.message.contains("is damaged") == true)
    }

    @Test func firstOpeningsMayRace() throws {
        DispatchQueue.concurrentPerform(iterations: 8) { writer in
            _ = try? open().execute("INSERT INTO notes VALUES (\(String(writer)), NULL)")
        }
        #expect(try open().value("SELECT count(*) FROM notes", as: Int.self) == 8)
    }
}
