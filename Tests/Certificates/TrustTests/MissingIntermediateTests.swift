import PKI
import Support
import TestSupport
import Testing
import Trust

struct MissingIntermediateTests {
    let root: OpenSSLAuthority
    let upper: OpenSSLAuthority
    let lower: OpenSSLAuthority
    let leaf: Evidence
    let fetching: TrustRequirements

    init() throws {
        root = try .root()
        upper = try root.intermediate("upper", "authorityInfoAccess=caIssuers;URI:http://ca.test/root")
        lower = try upper.intermediate("lower", "authorityInfoAccess=caIssuers;URI:http://ca.test/upper")
        let access =
            "authorityInfoAccess=caIssuers;URI:ldap://ca.test/x,caIssuers;URI:http://ca.test/lower?k=v"
        leaf = Evidence(chain: [try lower.server(bank, access).certificate])
        fetching = TrustRequirements(trusting: root.certificate) { $0.fetchesIntermediates = true }
    }

    private func published(_ fetch: Fetch) -> [UInt8]? {
        [root, upper, lower].first { fetch.url.contains($0.name) }?.certificate.der
    }

    @Test func itIsNamedAndNotFetchedByDefault() throws {
        let verdict = try TrustRequirements(trusting: root.certificate).judge(leaf)
        expect(verdict, refusedAs: .untrustedRoot, saying: "the issuer \"CN=lower\"")
        #expect(verdict.finding?.fix.contains("http://ca.test/lower)") == true)
    }

    @Test func aStoredOneServesButIsNoAnchor() throws {
        var rule = TrustRequirements(trusting: root.certificate)
        rule.intermediates = [CertificatePool([root, upper, lower].map(\.certificate))]
        expectTrusted(try rule.judge(leaf))
        rule.anchors = [CertificatePool([try Issued.root("Other").certificate])]
        expect(try rule.judge(leaf), refusedAs: .untrustedRoot)
    }

    @Test func fetchedOnesServeButAreNoAnchors() throws {
        let (verdict, asked) = try fetching.judge(leaf, answering: published)
        expectTrusted(verdict)
        #expect(asked == ["http://ca.test/lower?k=v", "http://ca.test/upper"])

        var other = fetching
        other.anchors = [CertificatePool([try Issued.root("Other").certificate])]
        expect(
            try other.judge(leaf, answering: published).verdict, refusedAs: .untrustedRoot, saying: "CN=root")
    }

    @Test func aFailedFetchIsExplained() throws {
        let failed = try fetching.judge(leaf) { _ in nil }.verdict
        expect(failed, refusedAs: .untrustedRoot, saying: "fetching http://ca.test/lower failed: timed out")
        let garbage = try fetching.judge(leaf) { _ in Array("<html>".utf8) }.verdict
        expect(garbage, refusedAs: .untrustedRoot, saying: "does not hold that issuer")
    }

    @Test func aCompleteChainFetchesNothing() throws {
        let complete = leaf.chain + [lower.certificate, upper.certificate]
        expectTrusted(try fetching.judge(complete))
        expect(try fetching.judge(complete, host: "other.test"), refusedAs: .hostnameMismatch)
    }

    @Test func aLongTrailOfAddressesIsAbandoned() throws {
        var trail = [lower]
        for step in 1...4 {
            let parent = trail[trail.count - 1]
            let access = "authorityInfoAccess=caIssuers;URI:http://ca.test/\(parent.name)"
            trail.append(try parent.intermediate("step\(step)", access))
        }
        let server = try trail[4].server(bank, "authorityInfoAccess=caIssuers;URI:http://ca.test/step4")
        let (verdict, asked) = try fetching.judge(Evidence(chain: [server.certificate])) { fetch in
            trail.first { fetch.url.hasSuffix($0.name) }?.certificate.der
        }
        expect(verdict, refusedAs: .untrustedRoot)
        #expect(asked.count == 4)
    }
}
