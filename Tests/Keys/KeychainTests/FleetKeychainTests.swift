import Database
import Support
import TestSupport
import Testing

@testable import Keychain

struct StoreContractTests {
    @Test(arguments: ["SQLite", "PostgreSQL"])
    func aCommitIsWholeAndOnlyFollowsTheRevisionBeforeIt(kind: String) throws {
        let (scratch, cluster) = (try Scratch(), kind == "SQLite" ? nil : try PostgresCluster())
        defer { withExtendedLifetime((scratch, cluster)) {} }
        func open() throws -> any KeychainStore {
            guard let cluster else { return try SQLiteStore(in: scratch.path, creating: true) }
            return try PostgresStore(on: PostgresServer(url: cluster.url, passwordFile: cluster.passwordFile))
        }
        func head(_ revision: Int) -> StoreHead {
            StoreHead(revision: revision, keyring: [0, UInt8(revision)], catalog: [])
        }
        let (one, other) = (try open(), try open())
        let (a, b, everyByte) = (RowID([0]), RowID([1, 0]), Array(UInt8.min ... .max))
        #expect(try one.revision() == 0 && !one.commit(head(2), rows: [a: [1]]))
        #expect(try one.commit(head(1), rows: [a: everyByte, b: []]))
        #expect(try !other.commit(head(1), rows: [a: nil]))
        #expect(try other.contents().rows == [a: everyByte, b: []])
        #expect(try other.commit(head(2), rows: [a: nil, b: [2]]))
        let (last, rows) = try one.contents()
        #expect(last.revision == 2 && last.keyring == [0, 2] && last.catalog.isEmpty && rows == [b: [2]])
        #expect(try one.head() == last)
        #expect(try one.row(a) == nil)
        #expect(try one.row(b) == [2])

        guard let cluster else { return }
        try cluster.sql("UPDATE pingate.format SET version = 99")
        let refusal = #expect(throws: KeychainError.self) { try open().commit(head(3), rows: [:]) }
        #expect(try refusal?.description.contains("from a newer pingate") == true && one.revision() == 2)
    }
}

struct FleetKeychainTests {
    private let first: Fixture
    private let shared = MemoryStore()

    init() throws {
        first = try Fixture()
        try first.keychain.add("common", "1")
        try first.keychain.add("mine", "2") { $0.protection = .afterFirstUnlockThisDeviceOnly }
        #expect(try first.keychain.share(through: shared).map(\.name) == ["s/mine"])
    }

    private func replica(_ existing: MemoryStore? = nil) throws -> Keychain {
        let own = existing ?? MemoryStore()
        if existing == nil { own.data.withLock { $0 = shared.contents() } }
        let device = existing == nil ? Secret(randomCount: 32) : first.device
        return try Keychain(opening: own, with: first.secret, deviceSecret: device, fleet: shared)
    }

    @Test func itemsForOneDeviceStayThereAndTheRestTravel() throws {
        let (one, two) = (try replica(first.store), try replica())
        #expect(shared.rows.count == 1 && status { try two.value("mine") } == .itemNotFound)
        try two.add("mine", "3") { $0.protection = .whenUnlockedThisDeviceOnly }
        #expect(shared.revision() == 1)
        try two.add("new", "4")
        try two.delete(.password("common"), for: .owner)
        _ = try one.followFleet()
        #expect(try [one.value("mine"), two.value("mine"), one.value("new")] == ["2", "3", "4"])
        #expect(status { try one.value("common") } == .itemNotFound)

        try one.update(
            .password("new"), with: Amendment(protection: .whenUnlockedThisDeviceOnly), for: .owner)
        _ = try two.followFleet()
        #expect(shared.rows.isEmpty && status { try two.value("new") } == .itemNotFound)
        try one.update(.password("new"), with: Amendment(protection: .afterFirstUnlock), for: .owner)
        _ = try two.followFleet()
        #expect(try two.value("new") == "4")
        for keychain in [one, two] { #expect(try keychain.verify(discardingDamaged: false).faults.isEmpty) }
    }

    @Test func writersOnEveryReplicaLoseNothing() async throws {
        let replicas = try [replica(first.store), replica(), replica()]
        try await withThrowingTaskGroup(of: Void.self) { group in
            for (number, keychain) in (replicas + replicas).enumerated() {
                group.addTask {
                    for item in 0..<8 {
                        try keychain.add("\(number).\(item)", "x")
                        _ = try keychain.followFleet()
                    }
                }
            }
            try await group.waitForAll()
        }
        #expect(shared.rows.count == 49)
        #expect(try replicas.map { try $0.verify(discardingDamaged: false).opened } == [50, 49, 49])
    }

    @Test func aReplicaTakesNothingFromADatabaseThatWasTamperedWith() throws {
        let (one, two) = (try replica(first.store), try replica())
        try one.add("new", "4")
        shared.rows = shared.rows.mapValues { $0.dropLast() + [~$0[$0.count - 1]] }
        #expect(
            status { try two.followFleet() as Any } == .damaged && status { try two.add("x", "") } == .damaged
        )
        #expect(try two.value("common") == "1")
    }

    @Test func anotherKeychainIsNotMovedInAndTheFleetsIsNotRekeyed() throws {
        #expect(status { try Fixture().keychain.share(through: shared) } == .damaged)
        try first.keychain.share(through: shared)
        let one = try replica(first.store)
        #expect(status { try one.rekey(from: first.secret, to: .newKey, destroying: true) } == .unimplemented)
        #expect(shared.revision() == 1)
    }
}
