import PKI
import Support
import TestSupport
import Testing

@testable import Keychain

extension ClosedRange<Timestamp> {
    /// From one number of days after now to another.
    static func days(_ start: Int, _ end: Int) -> Self { (.now + .days(start))...(.now + .days(end)) }
}

extension Keychain {
    func store(_ issued: Issued, _ stage: Stage = .current, as access: Access = .owner) throws {
        try store(
            try KeyMaterial(issued.key), chain: issued.chain.map(\.der), as: .identity("a"), stage,
            for: access)
    }

    /// The subject of one version of the identity `a`.
    func subject(_ stage: Stage) throws -> String? {
        try items(matching: SignerName.identity("a").query(stage), for: .owner).first?.leaf?.subject
    }

    var actions: [IdentityEvent.Action] {
        get throws { try trail(of: "a", for: .owner).map(\.action) }
    }
}

struct VersionTests {
    private let keychain: Keychain
    private let root: Issued

    init() throws {
        keychain = try Fixture().keychain
        root = try Issued.root("CA")
    }

    private func client(_ name: String, _ life: ClosedRange<Timestamp> = .days(-1, 90)) throws -> Issued {
        try root.issue(name, as: .client, validity: life)
    }

    @Test func aPostDatedVersionWaitsAndThenTakesOver() throws {
        try keychain.store(client("old"))
        try keychain.store(client("new", .days(2, 99)))
        try keychain.settleVersions()
        #expect(try keychain.subject(.current) == "CN=old")
        #expect(
            status { try keychain.activateIdentity(named: "a", for: .owner, by: .thisProcess) } == .parameter)

        try keychain.settleVersions(at: .now + .days(3))
        #expect(try keychain.subject(.current) == "CN=new")
        #expect(try keychain.subject(.previous) == "CN=old")
        #expect(try keychain.trail(of: "a", for: .owner).last?.author == .startDate)
    }

    @Test func aPostDatedVersionThatCameFirstStillHasItsTurn() throws {
        try keychain.store(client("later", .days(2, 99)))
        try keychain.store(client("now"))
        #expect(try keychain.subject(.current) == "CN=now")
        #expect(try keychain.subject(.next) == "CN=later")
    }

    @Test func aDueVersionIsUsedEvenBeforeThatCanBeWritten() throws {
        try keychain.store(client("old"))
        let due = try client("new")
        try keychain.write(for: .owner) { transaction in
            var item = try KeyMaterial(due.key).item(
                .identity, SignerName.identity("a").fields(.next), replacing: nil, for: .owner)
            item.attributes.chain = [due.certificate.der]
            try transaction.put(item)
        }
        #expect(try keychain.signer(.identity("a"), for: .owner).attributes.leaf?.subject == "CN=new")
    }

    @Test func aStagedVersionNeverTakesOverByItself() throws {
        try keychain.store(client("old"))
        try keychain.store(client("new"), .staged)
        try keychain.settleVersions(at: .now + .days(100))
        #expect(try keychain.subject(.current) == "CN=old")
    }

    @Test func anExpiredImportDisplacesNothingThatIsBetter() throws {
        try keychain.store(client("current"))
        try keychain.store(client("next", .days(2, 99)))
        try keychain.store(client("expired", .days(-9, -1)))
        #expect(try keychain.subject(.previous) == "CN=expired")
        #expect(
            status { try keychain.rollBackIdentity(named: "a", for: .owner, by: .thisProcess) } == .parameter)
        try keychain.store(client("newer"))
        #expect(status { try keychain.store(client("expired", .days(-9, -1))) } == .duplicateItem)
        #expect(
            try [Stage.previous, .current, .next].map(keychain.subject) == [
                "CN=current", "CN=newer", "CN=next",
            ])
    }

    @Test func aCertificateUnderAnExpiredIssuerDisplacesOnlyItsLike() throws {
        let lapsed = try root.issue("Lapsed", as: .authority(pathLength: 0), validity: .days(-9, -1))
        try keychain.store(lapsed.issue("first", as: .client))
        try keychain.store(lapsed.issue("second", as: .client))
        #expect(try keychain.subject(.current) == "CN=second")

        try keychain.store(client("whole"))
        try keychain.store(lapsed.issue("third", as: .client))
        #expect(try keychain.subject(.current) == "CN=whole")
        #expect(try keychain.subject(.staged) == "CN=third")
    }

    @Test func noOrderOfChangesReplacesAValidVersionWithOneThatIsNot() throws {
        var generator = SeededGenerator(seed: 18)
        let lives: [ClosedRange<Timestamp>] = [.days(-1, 9), .days(2, 9), .days(-9, -1)]
        var hasBeenValid = false
        for round in 0..<150 {
            switch Int.random(in: 0..<5, using: &generator) {
            case 0: _ = try? keychain.activateIdentity(named: "a", for: .owner, by: .thisProcess)
            case 1: _ = try? keychain.rollBackIdentity(named: "a", for: .owner, by: .thisProcess)
            case let choice:
                let life = lives[Int.random(in: lives.indices, using: &generator)]
                try? keychain.store(client("c\(round)", life), choice == 2 ? .staged : .current)
            }
            let inUse = try? keychain.signer(.identity("a"), for: .owner)
            let isValid = inUse?.attributes.validity(at: .now) == .valid
            try #require(isValid || !hasBeenValid, "in round \(round)")
            hasBeenValid = isValid
        }
        #expect(hasBeenValid)
    }

    @Test func importingTheSameCertificateAgainKeepsThePreviousVersion() throws {
        let new = try client("new")
        for issued in [try client("old"), new, new] { try keychain.store(issued) }
        #expect(try keychain.subject(.previous) == "CN=old")
    }

    @Test func aPreviousVersionIsKeptForAWeekAndIsNotListed() throws {
        try keychain.store(client("old"))
        try keychain.store(client("new"))
        #expect(try keychain.items(matching: Query(), for: .owner).count == 1)
        #expect(try keychain.export(for: .owner).omissions.count == 1)
        try keychain.settleVersions(at: .now + .days(6))
        #expect(try keychain.subject(.previous) == "CN=old")
        try keychain.settleVersions(at: .now + .days(8))
        #expect(try keychain.subject(.previous) == nil)
        #expect(try keychain.actions == [.imported, .imported, .removed])
        #expect(try keychain.trail(of: "a", for: .owner).last?.author == .age)
    }

    @Test func aWaitingVersionThatAnotherReplacesIsOnTheTrail() throws {
        let staged = try client("staged")
        try keychain.store(client("current"))
        for _ in 1...2 { try keychain.store(staged, .staged) }
        try keychain.store(client("next", .days(2, 99)))
        #expect(try keychain.actions == [.imported, .imported, .imported, .removed, .imported])
        #expect(try keychain.trail(of: "a", for: .owner)[3].serialNumber == staged.certificate.serialNumber)
    }

    @Test func deletingTheItemLeavesNoOldKeyAndIsOnTheTrail() throws {
        try keychain.store(client("old"))
        try keychain.store(client("new"))
        try keychain.delete(SignerName.identity("a").query(), for: .owner)
        #expect(try keychain.subject(.previous) == nil)
        #expect(try keychain.actions == [.imported, .imported, .removed])
    }

    @Test func nobodyEditsATrailAndOnlyItsGroupReadsIt() throws {
        let billing = Access.groups(["billing"])
        let others = Access.groups(["default"])
        try keychain.store(client("theirs"), as: billing)
        #expect(try keychain.trail(of: "a", for: billing).count == 1)
        #expect(try keychain.trail(of: "a", for: others).isEmpty)
        #expect(status { try keychain.store(client("stray"), .staged, as: others) } == .missingEntitlement)

        let history = try Query(.genericPassword, named: "\(IdentityHistory.service)/a")
        let forged = Item(Attributes(.genericPassword, history.fields), value: Secret([]))
        #expect(status { try keychain.add(forged, otherwise: Amendment(), for: .owner) } == .parameter)
        #expect(status { try keychain.delete(history, for: .owner) } == .itemNotFound)
        #expect(try keychain.actions == [.imported])
    }

    @Test func aUsersItemIsNeverTakenForAHistory() throws {
        let attributes = Attributes(.genericPassword, [.service: "pingate.history", .account: "a"])
        try keychain.write(for: .owner) { try $0.put(Item(attributes, value: Secret([1]))) }
        try keychain.store(client("first"))
        #expect(try keychain.actions == [.imported])
        let query = try Query(.genericPassword, named: "pingate.history/a")
        #expect(status { try keychain.delete(query, for: .owner) } != .itemNotFound)
    }

    @Test func aCertificateWaitsForItsIssuerThoughTheIssuerInUseHasExpired() throws {
        let lapsed = try root.issue("Lapsed", as: .authority(pathLength: 0), validity: .days(-9, -1))
        let coming = try root.issue("Coming", as: .authority(pathLength: 0), validity: .days(10, 90))
        try keychain.store(lapsed.issue("first", as: .client))
        try keychain.store(coming.issue("second", as: .client))
        #expect(try keychain.subject(.current) == "CN=first")
        #expect(try keychain.subject(.next) == "CN=second")
    }

    @Test func aChainHasTheCopyOfItsCAThatIsValidWhenItIsFirstUsed() throws {
        let present = try root.issue("CA", as: .authority(pathLength: 0), validity: .days(-9, 60))
        let reissued = try CertificateDraft(
            commonName: "CA", role: .authority(pathLength: 0), key: present.key.publicKey,
            validity: .days(50, 400)
        ).signed(by: root.identity)
        for (start, expected) in [(-1, present.certificate), (55, reissued)] {
            let leaf = try present.issue("a", as: .client, validity: .days(start, 300))
            let pool = [reissued, present.certificate, leaf.certificate]
            #expect(Certificate.chain(for: leaf.key.publicKey, among: pool) == [leaf.certificate, expected])
        }
    }

    @Test func aNewerHistoryIsRefusedUntouched() throws {
        try keychain.store(client("old"))
        let attributes = Attributes(.genericPassword, [.service: IdentityHistory.service, .account: "a"])
        try keychain.write(for: .owner) { try $0.seal(Item(attributes, value: 2.packed)) }
        let revision = try keychain.revision()
        #expect(status { try keychain.store(client("new")) } == .unimplemented)
        #expect(try keychain.revision() == revision)
        #expect(try keychain.signer(.identity("a"), for: .owner).attributes.leaf?.subject == "CN=old")
    }
}
