import PKI
import Support
import TestSupport
import Testing

@testable import Trust

struct RevocationListTests {
    let root: OpenSSLAuthority
    let leaf: OpenSSLAuthority

    init() throws {
        root = try .root()
        leaf = try root.server(bank)
    }

    private func judge(
        _ files: [UInt8]..., mode: RevocationMode = .hard, staple: [UInt8]? = nil, at time: Timestamp = .now
    ) throws -> Verdict {
        let rule = try TrustRequirements(trusting: root.certificate) {
            $0.revocation = mode
            $0.revocationLists = try files.flatMap { try RevocationList.all(in: $0, from: "list.crl") }
        }
        return try rule.judge(Evidence(chain: [leaf.certificate], stapledResponse: staple), at: time)
    }

    @Test func aListHoldsUntilItsNextUpdateAndThenFollowsTheMode() throws {
        let list = try root.revocationList()
        let end = try #require(try judge(list).proof).holdsUntil
        #expect(end == (try RevocationList.all(in: list, from: "list.crl"))[0].nextUpdate)
        expect(try judge(list, at: end), refusedAs: .revocationUnknown, saying: "stale")
        #expect(try judge(list, mode: .soft, at: end).reported == [.revocationUnknown])
    }

    @Test func aListingOutweighsAGoodStapleAndAnOlderListAndOutlastsItsOwn() throws {
        let staple = try root.response(about: leaf)
        let before = try root.revocationList()
        try root.revoke(leaf)
        let after = try root.revocationList()
        for mode in [RevocationMode.stapled, .soft, .hard] {
            expect(try judge(before, after, mode: mode, staple: staple), refusedAs: .revoked)
            expect(try judge(after, mode: mode, at: .now + .days(30)), refusedAs: .revoked)
        }
        expectTrusted(try judge(after, mode: .off))
    }

    @Test func aLaterListLiftsAHold() throws {
        let index = try root.scratch.read("root.index")
        try root.revoke(leaf, reason: "certificateHold")
        let held = try root.revocationList(options: "-crldays 7 -crl_lastupdate 20200101000000Z")
        try root.scratch.write("root.index", index)
        expect(try judge(held), refusedAs: .revoked, saying: "certificateHold")
        expectTrusted(try judge(held, root.revocationList()))
    }

    @Test func aListWithoutANumberCanRevokeButNotVouch() throws {
        expect(
            try judge(root.revocationList(isNumbered: false)), refusedAs: .revocationUnknown,
            saying: "crlnumber")
        try root.revoke(leaf)
        expect(try judge(root.revocationList(isNumbered: false), mode: .soft), refusedAs: .revoked)
    }

    @Test func aListFromAnotherKeyNeitherVouchesNorRevokes() throws {
        let namesake = try OpenSSLAuthority.root("namesake", options: "-subj /CN=root", in: root.scratch)
        expect(try judge(namesake.revocationList()), refusedAs: .revocationUnknown, saying: "not signed by")
        try namesake.revoke(leaf)
        expectTrusted(try judge(namesake.revocationList(), root.revocationList()))
    }

    @Test func aRevokedIntermediateBlocksUnlessAnotherPathIsClear() throws {
        let issuing = try root.intermediate("issuing")
        let chain = [try issuing.server(bank).certificate, issuing.certificate]
        try root.revoke(issuing)
        let rule = try TrustRequirements(trusting: root.certificate) {
            $0.revocationLists = try RevocationList.all(in: root.revocationList(), from: "root.crl")
        }
        expect(try rule.judge(chain), refusedAs: .revoked, saying: "the intermediate")
        try root.scratch.shell(
            "openssl x509 -req -in issuing.csr -CA root.pem -CAkey root.key -extfile issuing.ext -out again.pem"
        )
        let reissued = try Certificate.all(inFile: root.scratch["again.pem"])
        #expect(try rule.judge(chain + reissued).proof?.path[1] == reissued[0])
    }

    @Test func filesAreReadInPEMAndDERAndOthersAreRefusedByName() throws {
        let pem = try root.revocationList()
        let der = try PEMBlock.all(in: pem, from: "a")[0].der
        #expect(try RevocationList.all(in: pem, from: "a") == RevocationList.all(in: der, from: "b"))
        #expect(try RevocationList.all(in: pem + root.revocationList(), from: "a").count == 2)
        for bytes in [[], Array(der.dropLast()), Array(root.certificate.pem.utf8)] {
            let problem = #expect(throws: Problem.self) { try RevocationList.all(in: bytes, from: "bad.crl") }
            #expect(problem?.place?.file == "bad.crl")
        }
    }

    @Test func aLargeFetchedListIsParsedOnce() throws {
        try root.revoke(leaf)
        let others = (0x100000..<0x104000).map {
            "R\t400101000000Z\t200101000000Z\t\(String($0, radix: 16, uppercase: true))\tunknown\t/CN=x\n"
        }
        try root.scratch.write("root.index", others.joined() + root.scratch.read("root.index"))
        let body = try PEMBlock.all(in: root.revocationList(), from: "a")[0].der
        let list = try #require(RevocationList.fetched(body).first)
        #expect(RevocationList.fetched(body.map(\.self)).first === list)
        #expect(list.entry(for: leaf.certificate) != nil)
        #expect(list.entry(for: try root.server("other.test").certificate) == nil)
    }

    @Test func theMemoForgetsWhatWasUsedLeastRecently() {
        let memo = Memo<String, Int>(capacity: 2)
        var computed: [String] = []
        for key in ["a", "b", "a", "c", "a", "b"] {
            _ = memo.value(for: key) {
                computed.append(key)
                return 0
            }
        }
        #expect(computed == ["a", "b", "c", "b"])
    }
}
