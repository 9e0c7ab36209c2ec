import Database
import Support
import TestSupport
import Testing

@testable import Keychain

struct StoreContractTests {
    @Test(arguments: ["SQLite", "PostgreSQL"])
    func aCommitIsWholeAndOnlyFollowsTheRevisionBeforeIt(kind: String) throws {
        let scratch = try Scratch()
        let cluster = kind == "SQLite" ? nil : try PostgresCluster()
        defer { withExtendedLifetime((scratch, cluster)) {} }
        func open() throws -> any KeychainStore {
            guard let cluster else { return try SQLiteStore(in: scratch.path, creating: true) }
            return try PostgresStore(on: PostgresServer(url: cluster.url, passwordFile: cluster.passwordFile))
        }
        func head(_ revision: Int) -> StoreHead {
            StoreHead(revision: revision, keyring: [0, UInt8(revision)], catalog: [])
        }
        let one = try open()
        let other = try open()
        let a = RowID([0])
        let b = RowID([1, 0])
        let everyByte = Array(UInt8.min ... .max)
        #expect(try one.revision() == 0)
        #expect(try !one.commit(head(2), rows: [a: [1]]))
        #expect(try one.commit(head(1), rows: [a: everyByte, b: []]))
        #expect(try !other.commit(head(1), rows: [a: nil]))
        #expect(try other.contents().rows == [a: everyByte, b: []])
        #expect(try other.commit(head(2), rows: [a: nil, b: [2]]))
        let (last, rows) = try one.contents()
        #expect(last.revision == 2)
        #expect(last.keyring == [0, 2])
        #expect(last.catalog.isEmpty)
        #expect(rows == [b: [2]])
        #expect(try one.head() == last)
        #expect(try one.row(a) == nil)
        #expect(try one.row(b) == [2])

        if let cluster {
            try cluster.sql("UPDATE pingate.format SET version = 99")
            let refusal = #expect(throws: KeychainError.self) { try open().commit(head(3), rows: [:]) }
            #expect(refusal?.description.contains("from a newer pingate") == true)
            #expect(try one.revision() == 2)
        }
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

    private func replica(_ existing: MemoryStore? = nil, with secret: UnlockSecret? = nil) throws -> Keychain
    {
        let own = existing ?? MemoryStore()
        if existing == nil { own.data.withLock { $0 = shared.contents() } }
        let device = existing == nil ? Secret(randomCount: 32) : first.device
        return try Keychain(opening: own, with: secret ?? first.secret, deviceSecret: device, fleet: shared)
    }

    @Test func itemsForOneDeviceStayThereAndTheRestTravel() throws {
        let one = try replica(first.store)
        let two = try replica()
        #expect(shared.rows.count == 1)
        #expect(status { try two.value("mine") } == .itemNotFound)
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
        #expect(shared.rows.isEmpty)
        #expect(status { try two.value("new") } == .itemNotFound)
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
        let one = try replica(first.store)
        let two = try replica()
        try one.add("new", "4")
        shared.rows = shared.rows.mapValues { $0.dropLast() + [~$0[$0.count - 1]] }
        #expect(status { try two.followFleet() as Any } == .damaged)
        #expect(status { try two.add("x", "") } == .damaged)
        #expect(try two.value("common") == "1")
    }

    @Test func anotherKeychainIsNotMovedIn() throws {
        #expect(status { try Fixture().keychain.share(through: shared) } == .damaged)
        try first.keychain.share(through: shared)
        #expect(shared.revision() == 1)
    }

    @Test func aReplicaServesFromItsCopyUntilItIsGivenTheNewSecret() throws {
        let one = try replica(first.store)
        let two = try replica()
        let new = UnlockSecret.newKey
        try two.rekey(from: first.secret, to: new, destroying: false)
        try two.add("later", "3")

        #expect(status { try one.followFleet() as Any } == .locked)
        #expect(one.pendingRekey?.kind == .keyFile)
        #expect(try one.value("common") == "1")
        #expect(status { try one.add("x", "") } == .locked)
        #expect(status { try one.followRekey(with: first.secret) } == .authenticationFailed)
        #expect(status { try one.value("later") } == .itemNotFound)

        try one.followRekey(with: new)
        #expect(one.pendingRekey == nil)
        #expect(try ["common", "mine", "later"].map { try one.value($0) } == ["1", "2", "3"])
        try one.add("back", "4")
        _ = try two.followFleet()
        #expect(try two.value("back") == "4")
        #expect(status { try replica(first.store) } == .authenticationFailed)
    }

    @Test func theOldKeysOpenNothingInTheDatabaseAfterARekey() throws {
        let withOldKeys = try Keychain(opening: shared, with: first.secret, deviceSecret: nil)
        try replica().rekey(from: first.secret, to: .newKey, destroying: false)
        #expect(status { try withOldKeys.value("common") } == .locked)
    }

    @Test func aReplicaThatMissedTwoRekeysStartsWithTheLastSecretAndKeepsItsOwnItems() throws {
        let two = try replica()
        let second = UnlockSecret.newKey
        let third = UnlockSecret.newKey
        try two.rekey(from: first.secret, to: second, destroying: false)
        try two.rekey(from: second, to: third, destroying: false)
        #expect(status { try replica(first.store, with: second) } == .authenticationFailed)
        let one = try replica(first.store, with: third)
        #expect(try one.value("common") == "1")
        #expect(try one.value("mine") == "2")
    }

    @Test func aRekeyMovesASharedItemThatTheReplicasOwnHides() throws {
        let two = try replica()
        try two.add("mine", "shared")
        let one = try replica(first.store)
        let new = UnlockSecret.newKey
        try one.rekey(from: first.secret, to: new, destroying: false)
        try two.followRekey(with: new)
        #expect(try one.value("mine") == "2")
        #expect(try two.value("mine") == "shared")
    }

    @Test func followingARekeyLeavesALockedKeychainLocked() throws {
        let one = try replica(first.store)
        try one.add("guarded", "3") { $0.protection = .whenUnlocked }
        one.lock()
        let new = UnlockSecret.newKey
        try replica().rekey(from: first.secret, to: new, destroying: false)
        try one.followRekey(with: new)
        #expect(status { try one.value("guarded") } == .locked)
        try one.unlock(with: new)
        #expect(try one.value("guarded") == "3")
    }

    @Test func aKeyFileDestroysOtherReplicasPasscodeItemsOnlyWhenToldTo() throws {
        let one = try replica(first.store)
        let two = try replica()
        let words = UnlockSecret(.passphrase, Secret("four long words here".utf8))
        try two.rekey(from: first.secret, to: words, destroying: false)
        try one.followRekey(with: words)
        try one.add("passcode", "3") { $0.protection = .whenPasscodeSet }
        let key = UnlockSecret.newKey
        #expect(status { try two.rekey(from: words, to: key, destroying: false) } == .parameter)
        try two.rekey(from: words, to: key, destroying: true)
        try one.followRekey(with: key)
        #expect(status { try one.value("passcode") } == .itemNotFound)
        #expect(try one.verify(discardingDamaged: false).faults.isEmpty)
    }

    @Test func aRekeyMadeOutsideTheFleetIsNotFollowedAtTheCostOfAnItem() throws {
        let one = try replica(first.store)
        let new = UnlockSecret.newKey
        try Keychain(opening: shared, with: first.secret, deviceSecret: nil)
            .rekey(from: first.secret, to: new, destroying: false)
        #expect(status { try one.followRekey(with: new) } == .parameter)
        #expect(try one.value("mine") == "2")
    }

    @Test func anotherKeychainsSecretIsNotFollowed() throws {
        let stranger = try Fixture()
        let one = try replica(first.store)
        shared.data.withLock { $0 = stranger.store.contents() }
        #expect(status { try one.followRekey(with: stranger.secret) } == .damaged)
        #expect(try one.value("common") == "1")
    }
}
