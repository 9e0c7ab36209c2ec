import Support
import TestSupport
import Testing

@testable import Keychain

@Suite struct ProtectionTests {
    @Test func lockingRemovesTheKeysOfWhenUnlockedItems() throws {
        let fixture = try Fixture()
        let keychain = fixture.keychain
        let issued = try Issued.root("any")
        var key = try KeyMaterial(issued.key)
        key.protection = .whenUnlocked
        try keychain.store(key, chain: [issued.certificate.der], as: .identity("bank"), for: .owner)
        _ = try keychain.signer(.identity("bank"), for: .owner)
        try keychain.add("always", "1")
        try keychain.add("guarded", "2") { $0.protection = .whenUnlocked }
        let revision = try keychain.revision()

        keychain.lock(ifIdleFor: .hours(1))
        #expect(!keychain.isLocked)
        keychain.lock()
        #expect(
            keychain.state.withLock { $0.keys.classes.keys.allSatisfy(\.survivesLock) && $0.signers.isEmpty })
        #expect(try keychain.revision() != revision)
        #expect(try keychain.value("always") == "1")
        #expect(status { try keychain.value("guarded") } == .locked)
        #expect(status { try keychain.delete(.password("guarded"), for: .owner) } == .locked)
        #expect(status { try keychain.signer(.identity("bank"), for: .owner) } == .locked)
        #expect(status { try keychain.export(for: .owner) } == .locked)
        #expect(status { try keychain.unlock(with: .newKey) } == .authenticationFailed)
        try keychain.unlock(with: fixture.secret)
        #expect(try keychain.value("guarded") == "2")
    }

    @Test func deviceOnlyItemsOpenOnlyWithTheDeviceSecret() throws {
        let fixture = try Fixture()
        try fixture.keychain.add("roaming", "1")
        try fixture.keychain.add("local", "2") { $0.protection = .afterFirstUnlockThisDeviceOnly }
        for device in [Secret(randomCount: 32), nil] {
            let elsewhere = try Keychain(opening: fixture.store, with: fixture.secret, deviceSecret: device)
            #expect(try elsewhere.value("roaming") == "1")
            #expect(status { try elsewhere.value("local") } == .notAvailable)
            #expect(
                status { try elsewhere.rekey(from: fixture.secret, to: .newKey, destroying: false) }
                    == .parameter)
        }
        #expect(try fixture.reopened().value("local") == "2")
    }

    @Test func passcodeItemsAreDestroyedWithThePassphrase() throws {
        let fixture = try Fixture(under: UnlockSecret(.passphrase, Secret("open sesame".utf8)))
        let keychain = fixture.keychain
        let key = UnlockSecret.newKey
        try keychain.add("bound", "1") { $0.protection = .whenPasscodeSet }
        try keychain.add("free", "2")
        #expect(status { try keychain.rekey(from: fixture.secret, to: key, destroying: false) } == .parameter)
        #expect(try keychain.value("bound") == "1")
        try keychain.rekey(from: fixture.secret, to: key, destroying: true)
        #expect(
            try fixture.reopened(with: key).items(matching: Query(), for: .owner).map(\.name) == ["s/free"])
        #expect(
            status { try keychain.add("bound", "1") { $0.protection = .whenPasscodeSet } } == .notAvailable)
    }

    @Test func afterARekeyTheOldKeysOpenNothing() throws {
        let fixture = try Fixture()
        let new = UnlockSecret.newKey
        let stale = try fixture.reopened()
        for protection in Protection.allCases.dropLast() {
            try stale.add(protection.rawValue, "v") { $0.protection = protection }
        }
        let oldKeys = stale.state.withLock { $0.keys }
        try fixture.keychain.rekey(from: fixture.secret, to: new, destroying: false)

        #expect(status { try fixture.reopened() } == .authenticationFailed)
        #expect(try fixture.keychain.verify(discardingDamaged: false).opened == 4)
        #expect(try fixture.reopened(with: new).verify(discardingDamaged: false).opened == 4)
        #expect(status { try stale.add("late", "v") } == .locked)
        let entry = try stale.view(for: .owner).entry(matching: .password("after-first-unlock"))
        #expect(
            entry.sealed.value(id: entry.id, wrappers: [try #require(oldKeys.classes[.afterFirstUnlock])])
                == nil)
        try stale.unlock(with: new)
        #expect(try stale.value("after-first-unlock") == "v")
    }

    /// Key files stand in for passphrases here, which would each cost a run of Argon2id.
    @Test func presenceIsNeededToReadChangeOrDelete() throws {
        let fixture = try Fixture()
        let first = UnlockSecret.newKey
        let second = UnlockSecret.newKey
        let keychain = fixture.keychain
        #expect(status { try keychain.add("a", "v") { $0.presence = .any } } == .notAvailable)
        try keychain.enroll(first, proof: nil, destroying: false)
        for presence in Presence.allCases {
            try keychain.add(presence.rawValue, "v", proof: first.value) { $0.presence = presence }
        }
        try keychain.rekey(from: fixture.secret, to: .newKey, destroying: false)

        #expect(try keychain.value("current", proof: first.value) == "v")
        #expect(status { try keychain.value("any") } == .presenceRequired)
        #expect(status { try keychain.value("any", proof: second.value) } == .authenticationFailed)
        #expect(status { try keychain.delete(.password("any"), for: .owner) } == .presenceRequired)
        #expect(
            status { try keychain.update(.password("any"), with: Amendment(value: Secret([])), for: .owner) }
                == .presenceRequired)
        let view = try keychain.view(for: .owner)
        let entry = try view.entry(matching: .password("any"))
        #expect(
            entry.sealed.value(id: entry.id, wrappers: [try #require(view.keys.classes[.afterFirstUnlock])])
                == nil)

        #expect(status { try keychain.enroll(second, proof: nil, destroying: false) } == .presenceRequired)
        #expect(status { try keychain.enroll(second, proof: first.value, destroying: false) } == .parameter)
        try keychain.enroll(second, proof: first.value, destroying: true)
        #expect(try keychain.value("any", proof: second.value) == "v")
        #expect(status { try keychain.value("current", proof: second.value) } == .itemNotFound)
        try keychain.enroll(first, proof: nil, destroying: true)
        #expect(try keychain.items(matching: Query(), for: .owner).isEmpty)
    }
}
