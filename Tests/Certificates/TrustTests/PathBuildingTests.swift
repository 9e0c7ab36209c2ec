import Addresses
import COpenSSL
import PKI
import Support
import TestSupport
import Testing

@testable import Trust

struct PathBuildingTests {
    let root: Issued
    let issuing: Issued
    let leaf: Issued
    let rule: TrustRequirements

    init() throws {
        root = try Issued.root("Root")
        issuing = try root.intermediate("Issuing")
        leaf = try issuing.server(bank)
        rule = TrustRequirements(trusting: root.certificate)
    }

    @Test func theProofHoldsThePathAndLastsUntilTheFirstExpiry() throws {
        let brief = try issuing.server(bank, validity: (.now - .days(1))...(.now + .days(3)))
        let proof = try #require(try rule.judge(brief.chain).proof)
        #expect(proof.path == [brief.certificate, issuing.certificate, root.certificate])
        #expect(proof.holdsUntil == brief.certificate.notAfter + .seconds(1))
        expectTrusted(try rule.judge(brief.chain, at: proof.holdsUntil - .milliseconds(1)))
        expect(try rule.judge(brief.chain, at: proof.holdsUntil), refusedAs: .expired)
    }

    @Test func eachCommonFaultHasItsOwnKindAndNamesItsLink() throws {
        let expired = try rule.judge(issuing.server(bank, validity: Issued.pastValidity).chain)
        expect(expired, refusedAs: .expired)
        #expect(expired.distrust?.path.count == 3)
        expect(try rule.judge(leaf.chain, at: .now - .days(2)), refusedAs: .notYetValid)
        expect(try rule.judge(leaf.chain, host: "other.test"), refusedAs: .hostnameMismatch, saying: bank)
        let stranger = try Issued.root("Stranger")
        let unknown = try rule.judge([stranger.server(bank).certificate, stranger.certificate])
        expect(unknown, refusedAs: .untrustedRoot, saying: "ends at the root")
        #expect(unknown.finding?.certificate == stranger.certificate)
        expect(try rule.judge([]), refusedAs: .invalidChain)
        expect(try TrustRequirements().judge(leaf.chain + [root.certificate]), refusedAs: .untrustedRoot)
    }

    @Test func orderRepeatsAndStrangersDoNotMatter() throws {
        let lower = try issuing.intermediate("Lower")
        let server = try lower.server(bank)
        let rest =
            server.issuers + server.issuers + [server.certificate, try Issued.root("Issuing").certificate]
        var generator = SeededGenerator(seed: 3)
        for _ in 0..<20 {
            let proof = try rule.judge([server.certificate] + rest.shuffled(using: &generator)).proof
            #expect(proof?.path == [server.certificate] + server.issuers)
        }
    }

    @Test func theSearchBacktracksFromAnExpiredOrUntrustedCrossSign() throws {
        let expired = try root.crossSign(issuing, validity: Issued.pastValidity)
        let elsewhere = try Issued.root("Elsewhere").crossSign(issuing)
        expectTrusted(try rule.judge([leaf.certificate, expired, elsewhere, issuing.certificate]))
        let verdict = try rule.judge([leaf.certificate, elsewhere, expired])
        expect(verdict, refusedAs: .expired, saying: "intermediate")
        #expect(verdict.finding?.certificate == expired)
    }

    @Test func anIntermediateAsAnchorAdmitsItsOwnLeavesOnly() throws {
        let narrow = TrustRequirements(trusting: issuing.certificate)
        #expect(try narrow.judge(leaf.chain).proof?.path == leaf.chain)
        let sibling = try root.intermediate("Sibling").server(bank)
        expect(
            try narrow.judge(sibling.chain + [root.certificate, issuing.certificate]),
            refusedAs: .untrustedRoot)
    }

    @Test func anImpostorWithTheAnchorsNameIsToldApart() throws {
        let impostor = try Issued.root("Root")
        let verdict = try rule.judge([impostor.server(bank).certificate, impostor.certificate])
        expect(verdict, refusedAs: .untrustedRoot, saying: "another key of that name")
    }

    @Test func noChangedByteInTheChainIsAccepted() throws {
        var generator = SeededGenerator(seed: 7)
        var judged = 0
        for _ in 0..<400 {
            var chain = leaf.chain
            let index = Int.random(in: chain.indices, using: &generator)
            var der = chain[index].der
            der[Int.random(in: der.indices, using: &generator)] ^= .random(in: 1...255, using: &generator)
            guard let changed = Certificate(der: der) else { continue }
            chain[index] = changed
            judged += 1
            #expect(try rule.judge(chain).distrust != nil, "\(changed.pem)")
            #expect(ERR_peek_error() == 0)
        }
        #expect(judged > 100)
    }

    @Test func oneObviousPathCostsOneValidation() throws {
        let spent = search(leaf.chain + [root.certificate]).budget.spent
        #expect(spent == [.step: 2, .path: 1, .signature: 2])
    }

    @Test func aPathLongerThanTheLimitIsRefused() throws {
        var authority = root
        for depth in 1...(Budget.pathLength - 2) { authority = try authority.intermediate("CA \(depth)") }
        #expect(try rule.judge(authority.server(bank).chain).proof?.path.count == Budget.pathLength)
        let tooLong = try authority.intermediate("One more").server(bank)
        expect(try rule.judge(tooLong.chain), refusedAs: .invalidChain, saying: "limits")
    }

    @Test func aHundredMutuallyCrossSignedIntermediatesStayWithinTheBudget() throws {
        let members = try (0...10).map { try Issued.root("Mesh \($0)") }
        let mesh = try members.flatMap { signer in
            try members.filter { $0.certificate != signer.certificate }.map { try signer.crossSign($0) }
        }
        #expect(mesh.count == 110)
        let chain = [try members[0].server(bank).certificate] + mesh
        expect(try rule.judge(chain), refusedAs: .untrustedRoot, saying: "sign each other")
        #expect(search(chain).budget.spent[.signature] == nil)

        let bridged = chain + [try root.crossSign(members[10])]
        #expect(try rule.judge(bridged).proof?.path.count == 4)

        let lapsed = chain + [try root.crossSign(members[10], validity: Issued.pastValidity)]
        expect(try rule.judge(lapsed), refusedAs: .expired)
        #expect(!search(lapsed).budget.isExhausted)
        let detour = [issuing.certificate, try issuing.crossSign(members[5])]
        #expect(try rule.judge(lapsed + detour).proof?.path.count == 5)

        // A pin that no path meets makes the search look at every path that it can afford.
        var pinned = rule
        pinned.pins = PinSet(any: [issuing.certificate.pin])
        expect(try pinned.judge(bridged), refusedAs: .pinMismatch)
        var exhaustive = search(bridged)
        while exhaustive.next() != nil {}
        #expect(exhaustive.budget.isExhausted)
        #expect(exhaustive.budget.spent.allSatisfy { $0.value <= $0.key.limit })
    }

    /// Against a plain flood from the anchor, over random graphs of cross-signs of which some have expired.
    @Test func aChainIsTrustedExactlyWhenAValidPathExists() throws {
        let members = [root] + (try (1...6).map { try Issued.root("CA \($0)") })
        let server = try members[6].server(bank).certificate
        var links: [(from: Int, to: Int, isValid: Bool, certificate: Certificate)] = []
        for from in members.indices {
            for to in 1...6 where to != from {
                for isValid in [true, false] {
                    let validity = isValid ? Issued.currentValidity : Issued.pastValidity
                    links.append(
                        (from, to, isValid, try members[from].crossSign(members[to], validity: validity)))
                }
            }
        }
        var generator = SeededGenerator(seed: 11)
        var outcomes: Set<Bool> = []
        for _ in 0..<150 {
            let served = links.shuffled(using: &generator).prefix(.random(in: 5...45, using: &generator))
            var reached: Set = [0]
            for _ in members {
                reached.formUnion(served.filter { $0.isValid && reached.contains($0.from) }.map(\.to))
            }
            #expect(
                (try rule.judge([server] + served.map(\.certificate)).proof != nil) == reached.contains(6))
            outcomes.insert(reached.contains(6))
        }
        #expect(outcomes == [true, false])
    }

    @Test func evaluationsRunSideBySide() async throws {
        let wrong = try Issued.root("Root").server(bank).chain
        let rule = rule
        let chain = leaf.chain
        try await withThrowingTaskGroup { group in
            for index in 0..<64 {
                group.addTask {
                    (try rule.judge(index % 2 == 0 ? chain : wrong).proof != nil) == (index % 2 == 0)
                }
            }
            for try await isRight in group { #expect(isRight) }
        }
    }

    @Test func poolsAreEqualByContent() throws {
        let pool = CertificatePool([root.certificate, issuing.certificate])
        let copy = try #require(Certificate(der: root.certificate.der))
        #expect(Set([pool, CertificatePool([issuing.certificate, copy, copy])]).count == 1)
        #expect(pool != CertificatePool([root.certificate]))
    }

    /// The search, after it has looked for a first path.
    private func search(_ chain: [Certificate]) -> PathSearch {
        var search = PathSearch(
            leaf: chain[0], anchors: rule.anchors, intermediates: [CertificatePool(chain)],
            validator: PathValidator(purpose: .ssl, requirements: rule, time: .now))
        _ = search.next()
        return search
    }
}
