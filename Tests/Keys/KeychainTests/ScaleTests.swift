import Support
import TestSupport
import Testing

@testable import Keychain

/// What the keychain does for one item must not grow with the number of others.
@Suite struct ScaleTests {
    private let fixture: Fixture

    init() throws {
        fixture = try Fixture()
        let items = (0..<150).map {
            Item(Attributes(.genericPassword, Query.password("\($0)").fields), value: Secret([]))
        }
        try fixture.keychain.add(items.map(Addition.item), for: .owner)
    }

    private func rowsRead(from store: MemoryStore, during work: () throws -> Void) rethrows -> Int {
        store.rowsRead.withLock { $0 = 0 }
        try work()
        return store.rowsRead.withLock { $0 }
    }

    @Test func manyAdditionsAreOneCommitOrNone() throws {
        #expect(fixture.store.revision() == 2)
        let sound = Item(Attributes(.genericPassword, Query.password("new").fields), value: Secret([]))
        let unsound = Item(Attributes(.genericPassword, [.port: "1"]), value: Secret([]))
        #expect(
            status { try fixture.keychain.add([.item(sound), .item(unsound)], for: .owner) }
                == .noSuchAttribute)
        #expect(status { try fixture.keychain.value("new") } == .itemNotFound)
    }

    @Test func aLookUpExaminesOnlyItsNamesakes() throws {
        let snapshot = try fixture.keychain.view(for: .owner).snapshot
        #expect(snapshot.candidates(for: .password("7")).count == 1)
        #expect(snapshot.candidates(for: .password("absent")).isEmpty)
        #expect(snapshot.candidates(for: SignerName.identity("absent").query()).isEmpty)
    }

    @Test func aWriteMakesEachProcessReadOnlyThatRow() throws {
        let other = try fixture.reopened()
        for keychain in [fixture.keychain, other] { _ = try keychain.value("0") }
        let count = try rowsRead(from: fixture.store) {
            try fixture.keychain.add("new", "value")
            try fixture.keychain.delete(.password("0"), for: .owner)
            #expect(try other.value("new") == "value")
            #expect(status { try other.value("0") } == .itemNotFound)
        }
        #expect(count == 2)
    }

    @Test func aWriteMakesEachReplicaFetchOnlyThatRow() throws {
        let shared = MemoryStore()
        try fixture.keychain.share(through: shared)
        let replicas = try (0..<2).map { _ in
            let own = MemoryStore()
            own.data.withLock { $0 = shared.contents() }
            return try Keychain(opening: own, with: fixture.secret, deviceSecret: nil, fleet: shared)
        }
        let revisions = try replicas.map { try $0.followFleet() }
        let count = try rowsRead(from: shared) {
            try replicas[0].add("new", "value")
            for (replica, known) in zip(replicas, revisions) { _ = try replica.followFleet(from: known) }
        }
        #expect(count == 2)
        #expect(try replicas[1].value("new") == "value")

        let victim = try replicas[0].view(for: .owner).entry(matching: .password("0")).id
        shared.rows[victim] = []
        #expect(status { try replicas[0].verify(discardingDamaged: false) } == .damaged)
        #expect(status { try replicas[0].add("later", "") } == .damaged)
    }

    @Test func aRowThatIsPutBackAfterAChangeIsNoticedByAProcessThatHeldIt() throws {
        let other = try fixture.reopened()
        let victim = try other.view(for: .owner).entry(matching: .password("0")).id
        let earlierRow = fixture.store.rows[victim]
        try fixture.keychain.update(.password("0"), with: Amendment(value: Secret("new".utf8)), for: .owner)
        fixture.store.rows[victim] = earlierRow
        #expect(status { try other.value("0") } == .damaged)
    }

    @Test func theIndexFindsWhatAScanWouldAfterAnyChanges() throws {
        var generator = SeededGenerator(seed: 3)
        let small = try Fixture()
        let follower = try small.reopened()
        let words = ["", "a", "b", "\u{E9}", "e\u{301}"]
        func word() -> String { words[.random(in: words.indices, using: &generator)] }
        for step in 0..<90 {
            let name = word()
            // A change that finds no item, or a duplicate, changes nothing.
            switch step % 3 {
            case 0: try? small.keychain.add(name, "")
            case 1:
                try? small.keychain.update(
                    .password(name), with: Amendment(fields: [.account: word(), .comment: word()]),
                    for: .owner)
            default: try? small.keychain.delete(Query(nil, [.comment: name]), for: .owner)
            }
            let view = try follower.view(for: .owner)
            #expect(Set(view.snapshot.entries.keys) == Set(small.store.rows.keys))
            for query in words.flatMap({ [Query.password($0), Query(nil, [.comment: $0])] }) {
                let scanned = view.snapshot.entries.values.filter { query.matches($0.attributes) }
                #expect(view.entries(matching: query).map(\.id).sorted() == scanned.map(\.id).sorted())
            }
        }
    }
}
