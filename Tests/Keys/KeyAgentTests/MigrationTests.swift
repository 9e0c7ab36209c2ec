import PKI
import Support
import TestSupport
import Testing

@testable import KeyAgent
@testable import Keychain

@Suite struct MigrationTests {
    private let scratch: Scratch
    private let keychain: Keychain

    init() throws {
        scratch = try Scratch()
        keychain = try Keychain(
            creatingIn: try SQLiteStore(in: scratch.path, creating: true),
            under: UnlockSecret(.keyFile, Secret(randomCount: 32)), deviceSecret: nil)
    }

    /// Migrates with `--remove`, and returns the number of commits that it took.
    @discardableResult
    private func migrate(_ names: String...) throws -> Int {
        let before = try keychain.revision()
        let session = Session(keychain, role: .user(.owner), caller: "test", log: KeyUseLog(in: scratch.path))
        var migration = Migration(
            service: "s", only: [], group: "default", protection: .afterFirstUnlock, keysAreExportable: false)
        for name in names { try migration.add(scratch[name]) { _, _ in FilePassword([]) } }
        try migration.check(against: session, replacing: false)
        try migration.store(in: session)
        _ = migration.removeOriginals()
        return try keychain.revision() - before
    }

    @Test func manyValuesAndKeysTakeOneCommit() throws {
        try scratch.write("many.env", (0..<100).map { "K\($0)=v\n" }.joined())
        let root = try Issued.root("CA")
        try scratch.write("keys/ca.pem", root.certificate.pem)
        for name in ["a", "b", "c"] {
            let client = try root.issue(name, as: .client)
            try scratch.write("keys/\(name).pem", client.keyPEM + client.certificate.pem)
        }
        #expect(try migrate("many.env", "keys") == 1)
        #expect(try keychain.items(matching: Query(), for: .owner).count == 103)
        #expect(try keychain.items(matching: Query(.identity), for: .owner).map(\.chain.count) == [2, 2, 2])
        #expect(try scratch["keys"].children().isEmpty)
    }

    @Test func largeValuesAreSplitIntoRequestsThatAnyUserMaySend() throws {
        try scratch.write(
            "large.env", (0..<3).map { "K\($0)=\(String(repeating: "v", count: 400_000))\n" }.joined())
        #expect(try migrate("large.env") == 2)
    }

    @Test func eachKeyOfAFileBecomesAnIdentity() throws {
        let pair = try ["a", "b"].map { try Issued.root($0) }
        try scratch.write("both.pem", pair.map { $0.keyPEM + $0.certificate.pem }.joined().utf8.base64)
        try migrate("both.pem")
        let names = try keychain.items(matching: Query(.identity), for: .owner).map(\.name)
        #expect(names.sorted() == ["both-1", "both-2"])
    }

    @Test func aKeyFileWithOtherTextIsKept() throws {
        try scratch.write("bank.key", try Issued.root("CA").keyPEM + "portal password: hunter2\n")
        try migrate("bank.key")
        #expect(scratch["bank.key"].exists)
    }
}
