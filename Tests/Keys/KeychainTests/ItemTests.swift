import PKI
import Support
import TestSupport
import Testing

@testable import Keychain

@Suite struct ItemTests {
    @Test(arguments: [0, 1, 63, 64, 65, Item.valueLimit])
    func valuesComeBackByteForByte(size: Int) throws {
        let fixture = try Fixture()
        let value = Secret(randomCount: size)
        try fixture.keychain.add(
            Item(Attributes(.genericPassword, Query.password("a").fields), value: value), for: .owner)
        #expect(try fixture.reopened().item(matching: .password("a"), for: .owner).value == value)
    }

    @Test func limitsAndStrayAttributesAreRefused() throws {
        let keychain = try Fixture().keychain
        let large = Item(Attributes(.genericPassword, [:]), value: Secret(randomCount: Item.valueLimit + 1))
        #expect(status { try keychain.add(large, for: .owner) } == .dataTooLarge)
        #expect(status { try keychain.add(String(repeating: "a", count: 1025), "v") } == .dataTooLarge)
        #expect(status { try keychain.add("a", "v") { $0.fields[.port] = "443" } } == .noSuchAttribute)
        #expect(try keychain.items(matching: Query(), for: .owner).isEmpty)
    }

    @Test(arguments: [ItemClass.genericPassword, .internetPassword, .certificate, .key])
    func onlyThePrimaryKeyAndGroupTellItemsApart(itemClass: ItemClass) throws {
        let keychain = try Fixture().keychain
        func add(_ adjust: (inout Attributes) -> Void) throws {
            var attributes = Attributes(
                itemClass, Dictionary(uniqueKeysWithValues: itemClass.primaryKey.map { ($0, "x") }))
            adjust(&attributes)
            try keychain.add(Item(attributes, value: Secret([1])), for: .owner)
        }
        try add { _ in }
        #expect(status { try add { $0.fields[.label] = "other" } } == .duplicateItem)
        #expect(status { try add { $0.protection = .whenUnlocked } } == .duplicateItem)
        try add { $0.group = "other" }
        for field in itemClass.primaryKey { try add { $0.fields[field] = "y" } }
        #expect(
            try keychain.items(matching: Query(itemClass), for: .owner).count == itemClass.primaryKey.count
                + 2)
    }

    @Test func namesCannotRunTogether() throws {
        let keychain = try Fixture().keychain
        try keychain.add("", "1") { $0.fields = [.service: "ab", .account: "c"] }
        try keychain.add("", "2") { $0.fields = [.service: "a", .account: "bc"] }
        #expect(
            try keychain.items(matching: Query(nil, [.service: "a"]), for: .owner).map(\.name) == ["a/bc"])
    }

    @Test func updateChangesOnlyWhatItNames() throws {
        let keychain = try Fixture().keychain
        try keychain.add("a", "one") {
            $0.protection = .whenUnlocked
            $0.fields[.comment] = "kept"
        }
        try keychain.add("taken", "two")
        try keychain.update(.password("a"), with: Amendment(value: Secret("new".utf8)), for: .owner)
        try keychain.update(.password("a"), with: Amendment(fields: [.account: "b"]), for: .owner)
        let item = try keychain.item(matching: .password("b"), for: .owner)
        #expect(item.attributes.protection == .whenUnlocked)
        #expect(item.attributes.fields[.comment] == "kept")
        #expect(status { try keychain.value("a") } == .itemNotFound)
        #expect(
            status {
                try keychain.update(.password("b"), with: Amendment(fields: [.account: "taken"]), for: .owner)
            } == .duplicateItem)
        #expect(try [keychain.value("b"), keychain.value("taken")] == ["new", "two"])
    }

    @Test func aForeignGroupIsInvisibleAndClosed() throws {
        let keychain = try Fixture().keychain
        let billing = Access.groups(["billing"])
        try keychain.add("theirs", "v") { $0.group = "payouts" }
        try keychain.add("ours", "v", as: billing) { $0.group = "billing" }
        #expect(try keychain.items(matching: Query(), for: billing).map(\.name) == ["s/ours"])
        #expect(status { try keychain.value("theirs", as: billing) } == .itemNotFound)
        #expect(status { try keychain.delete(.password("theirs"), for: billing) } == .itemNotFound)
        #expect(
            status { try keychain.add("theirs", "w", as: billing) { $0.group = "payouts" } }
                == .missingEntitlement)
        try keychain.add("ours", "w") { $0.group = "payouts" }
        #expect(status { try keychain.value("ours") } == .parameter)
    }

    @Test func aGroupCannotTakeOverAnothersIdentityOrTheCA() throws {
        let keychain = try Fixture().keychain
        let outsider = Access.groups(["billing"])
        let issued = try Issued.root("any")
        let key = try KeyMaterial(issued.key)
        let chain = [issued.certificate.der]
        try keychain.store(key, chain: chain, as: .identity("bank"), for: .owner)
        #expect(
            status { try keychain.store(key, chain: chain, as: .identity("bank"), for: outsider) }
                == .missingEntitlement)
        #expect(
            status { try keychain.store(key, chain: chain, as: .identity("bank"), .pending, for: outsider) }
                == .missingEntitlement)
        #expect(
            status { try keychain.store(key, chain: chain, as: .authority, for: .groups(["default"])) }
                == .missingEntitlement)
    }

    @Test func privateKeysStayUnlessStoredAsExportable() throws {
        let keychain = try Fixture().keychain
        let issued = try Issued.root("any")
        var key = try KeyMaterial(issued.key)
        try keychain.store(key, chain: [issued.certificate.der], as: .identity("kept"), for: .owner)
        try keychain.add(try Item(privateKey: issued.key, label: "bare"), for: .owner)
        key.isExportable = true
        try keychain.store(key, chain: [issued.certificate.der], as: .identity("free"), for: .owner)
        #expect(
            status { try keychain.item(matching: SignerName.identity("kept").query(), for: .owner) }
                == .notExportable)
        #expect(status { try keychain.item(matching: Query(.key), for: .owner) } == .notExportable)
        let free = try keychain.item(matching: SignerName.identity("free").query(), for: .owner)
        #expect(free.fileContents == Array((issued.keyPEM + issued.certificate.pem).utf8))
        #expect(try keychain.export(for: .owner).items.map(\.attributes.name) == ["free"])
    }

    @Test func anImportIsAllOrNothing() throws {
        let source = try Fixture().keychain
        let target = try Fixture().keychain
        for name in ["a", "b"] { try source.add(name, "new") }
        try source.add("local", "v") { $0.protection = .afterFirstUnlockThisDeviceOnly }
        try target.add("b", "old")
        let archive = try source.export(for: .owner)
        #expect(archive.omissions.count == 1)
        #expect(status { try target.import(archive.items, replacing: false, for: .owner) } == .duplicateItem)
        #expect(status { try target.value("a") } == .itemNotFound)
        try target.import(archive.items, replacing: true, for: .owner)
        try target.import(archive.items, replacing: false, for: .owner)
        #expect(try [target.value("a"), target.value("b")] == ["new", "new"])
    }
}
