import PKI
import Support
import TestSupport
import Testing
import Trust

struct RevocationFetchTests {
    let root: OpenSSLAuthority
    let issuing: OpenSSLAuthority
    let leaf: OpenSSLAuthority
    let evidence: Evidence

    init() throws {
        root = try .root()
        issuing = try root.intermediate("issuing", "crlDistributionPoints=URI:http://crl.test/root")
        leaf = try issuing.server(
            bank, "authorityInfoAccess=OCSP;URI:http://ocsp.test",
            "crlDistributionPoints=URI:file:///etc/passwd,URI:http://crl.test/issuing")
        evidence = Evidence(chain: [leaf.certificate, issuing.certificate])
    }

    private func rule(_ mode: RevocationMode) -> TrustRequirements {
        TrustRequirements(trusting: root.certificate) { $0.revocation = mode }
    }

    private func answer(_ fetch: Fetch) throws -> [UInt8] {
        if let request = fetch.body { return try issuing.response(to: request) }
        return try (fetch.url.hasSuffix("root") ? root : issuing).revocationList()
    }

    @Test func oneSourceForEachCertificateIsEnough() throws {
        let (verdict, asked) = try rule(.hard).judge(evidence, answering: answer)
        expectTrusted(verdict)
        #expect(asked == ["http://ocsp.test", "http://crl.test/root"])
    }

    @Test func aGoodStapleOrFileSparesTheFetch() throws {
        var stapled = evidence
        var hard = rule(.hard)
        stapled.stapledResponse = try issuing.response(about: leaf)
        hard.revocationLists = try RevocationList.all(in: root.revocationList(), from: "root.crl")
        expectTrusted(try hard.judge(stapled))
    }

    @Test func theListStandsInForAResponderThatIsDown() throws {
        try issuing.revoke(leaf)
        expect(
            try rule(.soft).judge(evidence, answering: answer).verdict, refusedAs: .revoked,
            saying: "ocsp.test")
        let (verdict, asked) = try rule(.soft).judge(evidence) { $0.kind == .crl ? try answer($0) : nil }
        expect(verdict, refusedAs: .revoked, saying: "the CRL of")
        #expect(asked.last == "http://crl.test/issuing")
    }

    @Test func aDeltaListIsFetchedAfterItsCompleteOne() throws {
        let complete = try issuing.revocationList(extensions: ["freshestCRL=URI:http://crl.test/delta"])
        try issuing.revoke(leaf)
        let delta = try issuing.revocationList(extensions: ["2.5.29.27=critical,ASN1:INTEGER:1"])
        var published = [
            "http://crl.test/issuing": complete, "http://crl.test/root": try root.revocationList(),
        ]
        expectTrusted(try rule(.hard).judge(evidence) { published[$0.url] }.verdict)
        published["http://crl.test/delta"] = delta
        expect(try rule(.hard).judge(evidence) { published[$0.url] }.verdict, refusedAs: .revoked)
    }

    @Test func aRevokedIntermediateIsFound() throws {
        try root.revoke(issuing)
        let verdict = try rule(.soft).judge(evidence, answering: answer).verdict
        expect(verdict, refusedAs: .revoked)
        #expect(verdict.finding?.certificate == issuing.certificate)
    }

    @Test(arguments: [nil, Array("<html>".utf8)])
    func failureIsReportedUnderSoftAndBlocksUnderHard(body: [UInt8]?) throws {
        let now = Timestamp.now
        let (soft, asked) = try rule(.soft).judge(evidence, at: now) { _ in body }
        #expect(soft.reported == [.revocationUnknown])
        #expect(soft.proof?.holdsUntil == now + .minutes(5))
        #expect(asked.count == 3)
        let hard = try rule(.hard).judge(evidence) { _ in body }.verdict
        expect(hard, refusedAs: .revocationUnknown, saying: "http://crl.test/issuing")
    }

    @Test func nothingIsAskedForAChainThatFailsAnyway() throws {
        expectTrusted(try rule(.stapled).judge(evidence))
        expect(try rule(.hard).judge(evidence, host: "other.test"), refusedAs: .hostnameMismatch)
        expect(try rule(.hard).judge([leaf.certificate]), refusedAs: .untrustedRoot)
        var pinned = rule(.hard)
        pinned.pins = PinSet(any: [try Issued.root("Other").certificate.pin])
        expect(try pinned.judge(evidence), refusedAs: .pinMismatch)
        // A mismatch that is only reported excuses nothing else.
        pinned.pins?.enforce = false
        try issuing.revoke(leaf)
        expect(try pinned.judge(evidence, answering: answer).verdict, refusedAs: .revoked)
    }

    @Test func answersMayBeKeptWhileFreshAndForAnHourAtMost() throws {
        guard case .needs(let fetches) = try rule(.hard).judge(evidence) else {
            throw Problem("nothing was asked")
        }
        for fetch in fetches {
            let body = try answer(fetch)
            let now = Timestamp.now
            #expect(fetch.freshUntil(body, now: now) == now + .hours(1))
            #expect(fetch.freshUntil(body, now: now + .days(8)) == nil)
            #expect(fetch.freshUntil(leaf.certificate.der, now: now) == nil)
        }
        let brief = try issuing.response(about: leaf, options: "-nmin 10")
        #expect(try #require(fetches[0].freshUntil(brief, now: .now)) <= .now + .minutes(10))
        let issuer = Fetch(kind: .issuer, url: "http://ca.test")
        #expect(issuer.freshUntil(issuing.certificate.der, now: .now) != nil)
        #expect(issuer.freshUntil(brief, now: .now) == nil)
    }
}
