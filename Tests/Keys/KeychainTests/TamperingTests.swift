import Support
import TestSupport
import Testing

@testable import Keychain

@Suite struct TamperingTests {
    let fixture: Fixture
    let victim: RowID
    let neighbour: RowID
    let earlierRow: [UInt8]?

    init() throws {
        fixture = try Fixture()
        for name in ["victim", "neighbour", "bystander"] { try fixture.keychain.add(name, "old \(name)") }
        let view = try fixture.keychain.view(for: .owner)
        victim = try view.entry(matching: .password("victim")).id
        neighbour = try view.entry(matching: .password("neighbour")).id
        earlierRow = fixture.store.rows[victim]
        try fixture.keychain.update(
            .password("victim"), with: Amendment(value: Secret("new".utf8)), for: .owner)
    }

    @Test(arguments: ["swapped", "truncated", "emptied", "deleted", "replayed"])
    func aChangedRowIsDetectedAndSparesTheRest(change: String) throws {
        var rows = fixture.store.rows
        switch change {
        case "swapped": (rows[victim], rows[neighbour]) = (rows[neighbour], rows[victim])
        case "truncated": rows[victim]?.removeLast()
        case "emptied": rows[victim] = []
        case "deleted": rows[victim] = nil
        default: rows[victim] = earlierRow
        }
        fixture.store.rows = rows
        let keychain = try fixture.reopened()
        #expect(status { try keychain.value("victim") } == .damaged)
        #expect(status { try keychain.export(for: .owner) } == .damaged)
        #expect(try keychain.value("bystander") == "old bystander")
        #expect(
            try fixture.keychain.verify(discardingDamaged: true).faults.count == (change == "swapped" ? 2 : 1)
        )
        #expect(try keychain.verify(discardingDamaged: false).faults.isEmpty)
        #expect(status { try keychain.value("victim") } == .itemNotFound)
    }

    @Test func aRowMovedToAnotherIdentifierDoesNotOpenEvenWithoutTheCatalog() throws {
        let view = try fixture.keychain.view(for: .owner)
        let sealed = try #require(view.snapshot.entries[victim]).sealed
        let wrappers = [try #require(view.keys.classes[.afterFirstUnlock])]
        #expect(sealed.value(id: victim, wrappers: wrappers) != nil)
        #expect(sealed.value(id: neighbour, wrappers: wrappers) == nil)
        #expect(sealed.attributes(id: neighbour, metadataKey: view.keys.metadata) == nil)
    }

    @Test func noFlippedBitGoesUnnoticed() throws {
        var generator = SeededGenerator(seed: 5)
        let sound = fixture.store.contents()
        for round in 0..<150 {
            var parts = [sound.head.keyring, sound.head.catalog, try #require(sound.rows[victim])]
            parts[round % 3][.random(in: parts[round % 3].indices, using: &generator)] ^=
                1 << UInt8.random(in: 0..<8, using: &generator)
            fixture.store.data.withLock {
                $0.head = StoreHead(revision: sound.head.revision, keyring: parts[0], catalog: parts[1])
                $0.rows[victim] = parts[2]
            }
            #expect(
                [.damaged, .authenticationFailed].contains(status { try fixture.reopened().value("victim") }))
        }
    }

    @Test func theStoreSeesNoNameOrValueOrExactLength() throws {
        let (head, rows) = fixture.store.contents()
        let everything = head.keyring + head.catalog + rows.flatMap { $0.key.bytes + $0.value }
        for word in ["victim", "bystander", "old neighbour", "generic-password", "default"] {
            #expect(!everything.contains(word.utf8))
        }
        #expect(rows[victim]?.count == earlierRow?.count)
    }
}
