import COpenSSL
import PKI
import Support
import TestSupport
import Testing
import Trust

struct OCSPTests {
    let root: OpenSSLAuthority
    let leaf: OpenSSLAuthority

    init() throws {
        root = try .root()
        leaf = try root.server(bank)
    }

    private func judge(
        _ staple: [UInt8]?, _ mode: RevocationMode = .hard, of server: OpenSSLAuthority? = nil,
        at time: Timestamp = .now
    ) throws -> Verdict {
        let evidence = Evidence(chain: [(server ?? leaf).certificate], stapledResponse: staple)
        return try TrustRequirements(trusting: root.certificate) { $0.revocation = mode }.judge(
            evidence, at: time)
    }

    @Test(arguments: ["sha1", "sha256"])
    func aGoodStapleHoldsUntilItsNextUpdate(hash: String) throws {
        let staple = try root.response(about: leaf, hash: hash)
        let end = try #require(try judge(staple).proof).holdsUntil
        #expect(end > .now + .hours(47))
        #expect(end <= .now + .hours(48))
        expect(try judge(staple, at: end), refusedAs: .revocationUnknown, saying: "stale")
    }

    @Test func aResponseWithoutANextUpdateLastsADay() throws {
        let staple = try root.response(about: leaf, options: "")
        expectTrusted(try judge(staple, at: .now + .hours(23)))
        expect(try judge(staple, at: .now + .hours(25)), refusedAs: .revocationUnknown)
    }

    @Test func revokedBlocksInEveryModeButOffHoweverOldTheNews() throws {
        try root.revoke(leaf)
        let staple = try root.response(about: leaf)
        for mode in [RevocationMode.stapled, .soft, .hard] {
            expect(try judge(staple, mode), refusedAs: .revoked, saying: "keyCompromise")
            expect(try judge(staple, mode, at: .now + .days(30)), refusedAs: .revoked)
        }
        expectTrusted(try judge(staple, .off))
    }

    @Test func unknownFollowsTheMode() throws {
        expectTrusted(try judge(nil, .stapled))
        #expect(try judge([1, 2, 3], .stapled).reported == [.revocationUnknown])
        #expect(try judge(nil, .soft).reported == [.revocationUnknown])
        expect(try judge(nil, .hard), refusedAs: .revocationUnknown)
        let tryLater: [UInt8] = [0x30, 0x03, 0x0A, 0x01, 0x03]
        expect(try judge(tryLater), refusedAs: .revocationUnknown, saying: "trylater")
        try root.scratch.write("root.index", "")
        expect(try judge(root.response(about: leaf)), refusedAs: .revocationUnknown, saying: "does not know")
    }

    @Test func aResponseAboutAnotherCertificateSaysNothing() throws {
        let staple = try root.response(about: root.server("other.test"))
        expect(try judge(staple), refusedAs: .revocationUnknown, saying: "another certificate")
    }

    @Test func onlyTheIssuerOrItsDelegateMayAnswer() throws {
        let usage = ["extendedKeyUsage=OCSPSigning"]
        let delegate = try root.issue("delegate", usage, days: 1)
        for options in ["-ndays 2", "-ndays 2 -resp_key_id"] {
            expectTrusted(try judge(root.response(about: leaf, signedBy: delegate, options: options)))
        }
        let late = try judge(root.response(about: leaf, signedBy: delegate), at: .now + .hours(30))
        expect(late, refusedAs: .revocationUnknown, saying: "not signed by")

        let namesake = try OpenSSLAuthority.root("namesake", options: "-subj /CN=root", in: root.scratch)
        let impostors = [
            leaf, namesake, try namesake.issue("foreign", usage),
            try root.issue("any", ["extendedKeyUsage=anyExtendedKeyUsage"]),
            try root.intermediate("sub").issue("nephew", usage),
        ]
        for signer in impostors {
            let verdict = try judge(root.response(about: leaf, signedBy: signer))
            expect(verdict, refusedAs: .revocationUnknown, saying: "not signed by")
        }
    }

    @Test func aWeaklySignedResponseProvesNothingGood() throws {
        let staple = try root.response(about: leaf, options: "-ndays 2 -rmd sha1")
        expect(try judge(staple), refusedAs: .revocationUnknown, saying: "weak signature")
    }

    @Test func mustStapleNeedsAGoodStaple() throws {
        let server = try root.server(
            bank, "tlsfeature=status_request", "authorityInfoAccess=OCSP;URI:http://ocsp.test")
        let staple = try root.response(about: server)
        for mode in [RevocationMode.stapled, .soft, .hard] {
            expectTrusted(try judge(staple, mode, of: server))
            expect(try judge(nil, mode, of: server), refusedAs: .revocationUnknown, saying: "must-staple")
            expect(
                try judge(staple, mode, of: server, at: .now + .days(3)), refusedAs: .revocationUnknown,
                saying: "stale")
        }
        expectTrusted(try judge(nil, .off, of: server))
    }

    @Test func noDamageTurnsRevokedIntoGood() throws {
        try root.revoke(leaf)
        let staple = try root.response(about: leaf, options: "-ndays 2 -resp_no_certs")
        for index in staple.indices {
            var damaged = staple
            damaged[index] ^= 1 << UInt8(index % 8)
            #expect(try judge(damaged).distrust != nil)
            #expect(try judge(Array(staple[..<index])).finding?.kind == .revocationUnknown)
            #expect(ERR_peek_error() == 0)
        }
    }

    @Test(.needs(.publicData))
    func aRealRevokedResponseBlocksItsChain() throws {
        let site = try #require(
            try ConformanceCase.core(in: "realworld").first {
                $0.host == "revoked.badssl.com" && $0.shouldPass
            })
        let staple = try ConformanceCase.folder.resolving("ocsp/revoked.badssl.com.der").read(limit: 1 << 16)
        let evidence = Evidence(chain: try site.chain(), stapledResponse: staple)
        expect(
            try site.requirements().judge(evidence, host: "revoked.badssl.com", at: site.time),
            refusedAs: .revoked)
    }
}
