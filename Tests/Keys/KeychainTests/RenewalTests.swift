import Addresses
import PKI
import Support
import TestSupport
import Testing

@testable import Keychain

/// A store whose process dies at a chosen commit, just before it or just after.
private final class DyingStore: KeychainStore {
    let inner: MemoryStore
    private let stepsLeft: Guarded<Int>

    init(_ inner: MemoryStore, afterSteps steps: Int) {
        self.inner = inner
        stepsLeft = Guarded(steps)
    }

    func revision() -> Int { inner.revision() }
    func head() -> StoreHead { inner.head() }
    func row(_ id: RowID) -> [UInt8]? { inner.row(id) }
    func contents() -> (head: StoreHead, rows: [RowID: [UInt8]]) { inner.contents() }

    func commit(_ head: StoreHead, rows: RowChanges) throws(KeychainError) -> Bool {
        try step()
        let isCommitted = inner.commit(head, rows: rows)
        try step()
        return isCommitted
    }

    private func step() throws(KeychainError) {
        let left = stepsLeft.withLock { left in
            left -= 1
            return left
        }
        if left < 0 { throw KeychainError(.inputOutput, "the process died") }
    }
}

struct RenewalTests {
    private let fixture: Fixture
    private let root: Issued
    private let issuer: Issued
    private var keychain: Keychain { fixture.keychain }

    init() throws {
        fixture = try Fixture()
        root = try Issued.root("Root")
        issuer = try root.issue("Issuer", as: .authority(pathLength: nil), validity: .days(-100, 999))
        try fixture.keychain.store(issuer.issue("a", as: .client, validity: .days(-80, 10)))
    }

    private func plan(on keychain: Keychain, process: Int = 1, subject: String? = nil, names: [String] = [])
        throws -> RenewalPlan
    {
        RenewalPlan(
            request: CertificateRequest(subject: subject, alternativeNames: names), algorithm: nil,
            basis: try keychain.renewalStanding(of: "a", for: .owner),
            lease: RenewalLease(machine: "m", process: process, until: .now + .minutes(1)))
    }

    private func begin(on keychain: Keychain, subject: String? = nil, names: [String] = []) throws -> [UInt8]
    {
        try #require(
            try keychain.beginRenewal(
                of: "a", plan(on: keychain, subject: subject, names: names), for: .owner))
    }

    private func issue(
        for request: [UInt8], by authority: Issued? = nil, name: String = "a",
        role: CertificateDraft.Role = .client, life: ClosedRange<Timestamp> = .days(-1, 90)
    ) throws -> Certificate {
        let answer = RenewalAnswer(to: request, certificates: [])
        let key = try AnswerCheck(answer, replacing: [], at: .now).requestedKey
        let draft = CertificateDraft(commonName: name, role: role, key: key, validity: life)
        return try draft.signed(by: (authority ?? issuer).identity)
    }

    @discardableResult
    private func finish(_ request: [UInt8], with chain: [Certificate], on keychain: Keychain) throws
        -> IdentityEvent?
    {
        let answer = RenewalAnswer(to: request, certificates: Array(chain.map(\.pem).joined().utf8))
        return try keychain.finishRenewal(of: "a", with: answer, for: .owner, by: .thisProcess)
    }

    private func refusal(of chain: [Certificate], to request: [UInt8]) -> String {
        let error = #expect(throws: KeychainError.self) { try finish(request, with: chain, on: keychain) }
        return error?.description ?? ""
    }

    @Test func aCertificateThatOutlivesItsIssuerFallsDueByTheIssuersEnd() throws {
        let fading = try root.issue("Fading", as: .authority(pathLength: 0), validity: .days(-9, 1))
        try keychain.store(fading.issue("a", as: .client, validity: .days(-5, 90)))
        #expect(try keychain.renewalStanding(of: "a", for: .owner).due < .now)
    }

    @Test func anAnswerUnderAnIssuerThatHasYetToBeginWaits() throws {
        let request = try begin(on: keychain)
        let early = try root.issue("Early", as: .authority(pathLength: 0), validity: .days(1, 99))
        let chain = [try issue(for: request, by: early), early.certificate]
        #expect(try finish(request, with: chain, on: keychain)?.stage == .next)
    }

    @Test func aBadAnswerIsRefusedAndSaysWhy() throws {
        let request = try begin(on: keychain)
        let stranger = try Issued.root("Stranger")
        let namesake = try Issued.root("Root")
        let lapsed = try root.issue("Lapsed", as: .authority(pathLength: 0), validity: .days(-9, -1))
        var forged = try issue(for: request).der
        forged[forged.count - 1] ^= 1
        let answers: [(chain: [Certificate], words: String)] = [
            ([], "holds no certificate"),
            (try issuer.issue("a", as: .client).chain, "no certificate for the key"),
            ([try issue(for: request, name: "b")], "is for \"CN=b\", not \"CN=a\""),
            ([try issue(for: request, role: .server([.init(parsing: "a.test")]))], "clientAuth"),
            ([try issue(for: request, life: .days(-9, -1))], "expired at"),
            ([try issue(for: request, life: .days(20, 90))], "leaves a gap"),
            ([try issue(for: request, life: .days(-1, 5))], "no later than the one in use"),
            ([try #require(Certificate(der: forged))], "was not signed by"),
            ([try issue(for: request, by: lapsed), lapsed.certificate], "CN=Lapsed expired"),
            ([try issue(for: request, by: stranger)], "lacks the certificate of its issuer"),
            ([try issue(for: request, by: stranger), stranger.certificate], "under another CA"),
            ([try issue(for: request, by: namesake), namesake.certificate], "under another CA"),
        ]
        for (chain, words) in answers {
            let said = refusal(of: chain, to: request)
            #expect(said.contains(words))
        }
        #expect(try keychain.actions == [.imported])
    }

    @Test func anAlternativeNameMayNotBeDroppedButAnOrganizationMay() throws {
        let named = try begin(on: keychain, names: ["a.test"])
        let said = refusal(of: [try issue(for: named)], to: named)
        #expect(said.contains("lacks the name \"DNS:a.test\""))
        let request = try begin(on: keychain, subject: "CN=a,O=Acme")
        #expect(try finish(request, with: [issue(for: request)], on: keychain)?.stage == .current)
    }

    @Test func theIssuerMayChangeUnderTheSameRootAndAPostDatedAnswerWaits() throws {
        let request = try begin(on: keychain)
        let sibling = try root.intermediate("Second Issuer")
        let leaf = try issue(for: request, by: sibling, life: .days(5, 90))
        #expect(try finish(request, with: [sibling.certificate, leaf], on: keychain)?.stage == .next)
        #expect(try keychain.renewalStanding(of: "a", for: .owner).due > .now + .days(30))
    }

    @Test func ofTwoThatDecideAtOnceOnlyOneBegins() throws {
        let other = try fixture.reopened()
        let plans = [try plan(on: keychain, process: 1), try plan(on: other, process: 2)]
        #expect(try keychain.beginRenewal(of: "a", plans[0], for: .owner) != nil)
        #expect(try other.beginRenewal(of: "a", plans[1], for: .owner) == nil)
        try other.abandonRenewal(of: "a", plans[1].lease, after: Problem("late"), for: .owner)
        #expect(try other.renewalStanding(of: "a", for: .owner).state.lease == plans[0].lease)
    }

    @Test func aLateAnswerDoesNotUndoAnImport() throws {
        let request = try begin(on: keychain)
        let leaf = try issue(for: request, life: .days(-1, 400))
        try keychain.store(issuer.issue("by hand", as: .client))
        #expect(status { try finish(request, with: [leaf], on: keychain) as Any } == .duplicateItem)
        #expect(try keychain.subject(.current) == "CN=by hand")
    }

    @Test func aRollbackIsNotUndoneAtOnce() throws {
        let request = try begin(on: keychain)
        try finish(request, with: [issue(for: request)], on: keychain)
        _ = try keychain.rollBackIdentity(named: "a", for: .owner, by: .thisProcess)
        let standing = try keychain.renewalStanding(of: "a", for: .owner)
        #expect(standing.due < .now)
        #expect(standing.nextAttempt > .now + .hours(23))
    }

    /// A renewal has three commits, and the process dies before or after each.
    @Test(arguments: 0..<6)
    func aDeathAtAnyCommitLeavesAUsableIdentityAndTheNextAttemptWorks(steps: Int) throws {
        let dying = try Keychain(
            opening: DyingStore(fixture.store, afterSteps: steps), with: fixture.secret, deviceSecret: nil)
        #expect(throws: KeychainError.self) {
            let request = try dying.beginRenewal(of: "a", plan(on: dying), for: .owner) ?? []
            try finish(request, with: [issue(for: request)], on: dying)
        }
        let restarted = try fixture.reopened()
        let inUse = try restarted.signer(.identity("a"), for: .owner)
        #expect(inUse.attributes.validity(at: .now) == .valid)
        #expect(inUse.attributes.leaf?.publicKey == inUse.signer.publicKey)
        #expect(try restarted.verify(discardingDamaged: false).faults.isEmpty)
        let request = try begin(on: restarted)
        #expect(try finish(request, with: [issue(for: request, life: .days(-1, 99))], on: restarted) != nil)
    }

    @Test func certificatesFallDueJustBeforeTwoThirdsAndNotAllAtOnce() throws {
        let life = ClosedRange<Timestamp>.days(0, 90)
        let times = try (0..<30).map { _ in
            RenewalState.dueTime(of: try issuer.issue("a", as: .client, validity: life).certificate)
        }
        let window = (life.lowerBound + .days(57) - .seconds(1))...(life.lowerBound + .days(60))
        #expect(times.allSatisfy(window.contains))
        #expect(Set(times).count > 10)
    }

    @Test func retriesBackOffButNotPastTheCertificatesEnd() {
        let now = Timestamp.now
        func pause(_ failures: Int, left: Duration) -> Duration {
            RenewalState.pause(afterFailures: failures, certificateEnds: now + left, at: now)
        }
        let pauses = [1, 2, 3, 99].map { pause($0, left: .days(30)).withUnit }
        #expect(pauses == ["5s", "10s", "20s", "1h"])
        #expect(pause(99, left: .seconds(80)) == .seconds(10))
        #expect(pause(99, left: .seconds(2)) == .seconds(1))
        #expect(pause(99, left: .seconds(-1)) == .minutes(1))
    }
}
