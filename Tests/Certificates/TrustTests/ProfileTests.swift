import PKI
import Support
import TestSupport
import Testing
import Trust

struct ProfileTests {
    let root: OpenSSLAuthority
    let rule: TrustRequirements
    let names = ["subjectAltName=DNS:\(bank)"]

    init() throws {
        root = try .root()
        rule = TrustRequirements(trusting: root.certificate)
    }

    @Test func aSelfSignedCertificateMayBeItsOwnAnchor() throws {
        let own = try OpenSSLAuthority.root("own", options: "-addext \(names[0])").certificate
        let trusting = TrustRequirements(trusting: own) { $0.pins = PinSet(leaf: [own.pin], ca: [own.pin]) }
        #expect(try trusting.judge([own]).proof?.path == [own])
        expect(try trusting.judge([own], at: .now + .days(4000)), refusedAs: .expired)
        expect(try trusting.judge([own], host: "other.test"), refusedAs: .hostnameMismatch)
        expect(try rule.judge([own]), refusedAs: .untrustedRoot, saying: "self-signed")
    }

    @Test func aCommonNameIsNotEnoughAndTheMessageSaysSo() throws {
        let verdict = try rule.judge([root.issue(bank, []).certificate])
        expect(verdict, refusedAs: .hostnameMismatch, saying: "no subject alternative name")
        #expect(verdict.finding?.fix.contains(names[0]) == true)
    }

    @Test func wildcardsCoverOneLabelAndAddressesOnlyThemselves() throws {
        let chain = [
            try root.issue("many", ["subjectAltName=DNS:*.Bank.test,IP:192.0.2.1,IP:2001:db8::1"]).certificate
        ]
        for host in [bank, "API.bank.test.", "192.0.2.1", "[2001:db8:0::1]"] {
            expectTrusted(try rule.judge(chain, host: host))
        }
        for host in ["bank.test", "a.\(bank)", "192.0.2.2", "many"] {
            expect(try rule.judge(chain, host: host), refusedAs: .hostnameMismatch)
        }
    }

    @Test(arguments: [
        ([], ["basicConstraints=CA:TRUE"], "is a CA certificate"),
        ([], ["subjectAltName=critical,DNS:\(bank)"], "critical if its subject is empty"),
        ([], ["keyUsage=digitalSignature,keyCertSign"], "keyCertSign"),
        ([], ["authorityKeyIdentifier=none"], "no authority key identifier"),
        ([], ["subjectAltName=DNS:\(bank),DNS:my_app.test"], "letters, digits and hyphens"),
        (["nameConstraints=permitted;DNS:.test"], [], "leading dot"),
    ])
    func habitsOfPrivateAuthoritiesFailOnlyWhenStrict(authority: [String], server: [String], words: String)
        throws
    {
        let issuing = try root.issue("issuing", ["basicConstraints=CA:true"] + authority)
        let chain = [try issuing.issue("server", names + server).certificate, issuing.certificate]
        expectTrusted(try rule.judge(chain))
        let strict = TrustRequirements(trusting: root.certificate) { $0.isStrict = true }
        expect(try strict.judge(chain), refusedAs: .invalidChain, saying: words)
        #expect(try strict.judge(chain).finding?.fix.contains("`strict: false`") == true)
    }

    @Test func anEmptySubjectNeedsACriticalNameOnlyWhenStrict() throws {
        let chain = [try root.issue("server", names, options: "-subj /").certificate]
        #expect(chain[0].subject.isEmpty)
        expectTrusted(try rule.judge(chain))
        let strict = TrustRequirements(trusting: root.certificate) { $0.isStrict = true }
        expect(try strict.judge(chain), refusedAs: .invalidChain, saying: "critical")
    }

    @Test func keyCertSignLetsNoServerIssue() throws {
        let server = try root.issue("server", names + ["keyUsage=digitalSignature,keyCertSign"])
        let chain = [try server.server(bank).certificate, server.certificate]
        expect(try rule.judge(chain), refusedAs: .invalidChain, saying: "CA:TRUE")
        let trustingServer = TrustRequirements(trusting: server.certificate)
        expect(try trustingServer.judge(chain), refusedAs: .invalidChain, saying: "CA:TRUE")
    }

    @Test(arguments: [
        (["policyConstraints=critical,requireExplicitPolicy:0"], nil, false),
        (["policyConstraints=critical,requireExplicitPolicy:0"], "1.2.3", true),
        (["policyConstraints=critical,requireExplicitPolicy:1"], nil, false),
        (["policyConstraints=critical,requireExplicitPolicy:2"], nil, true),
        (
            ["policyConstraints=critical,requireExplicitPolicy:0", "certificatePolicies=1.2.4"], "1.2.3",
            false
        ),
        (["policyConstraints=critical,requireExplicitPolicy:0", "inhibitAnyPolicy=0"], "anyPolicy", false),
        (["certificatePolicies=1.2.4"], "1.2.3", true),
    ])
    func anAnchorsPolicyConstraintsCount(extensions: [String], policy: String?, passes: Bool) throws {
        let anchor = try root.issue("anchor", ["basicConstraints=critical,CA:true"] + extensions)
        let policies = policy.map { ["certificatePolicies=\($0)"] } ?? []
        let chain = [try anchor.issue("server", names + policies).certificate]
        let verdict = try TrustRequirements(trusting: anchor.certificate).judge(chain)
        #expect(verdict.finding?.kind == (passes ? nil : .invalidChain))
    }

    @Test(arguments: [
        (["nameConstraints=permitted;DNS:shop.test"], [], "outside those"),
        (["nameConstraints=excluded;DNS:pay.bank.test"], ["subjectAltName=DNS:*.bank.test"], "wildcard"),
        (
            ["nameConstraints=permitted;DNS:test"], ["subjectAltName=DNS:\(bank),DNS:a..test"],
            "malformed DNS name"
        ),
        (["basicConstraints=CA:FALSE"], [], "CA:TRUE"),
        (["keyUsage=digitalSignature"], [], "not allowed to sign"),
        ([], ["extendedKeyUsage=clientAuth"], "rules out TLS servers"),
        ([], ["1.2.3.4=critical,ASN1:NULL"], "critical extension"),
    ])
    func theseAlwaysFail(authority: [String], server: [String], words: String) throws {
        let issuing = try root.issue("issuing", ["basicConstraints=CA:true"] + authority)
        let chain = [try issuing.issue("server", names + server).certificate, issuing.certificate]
        expect(try rule.judge(chain), refusedAs: .invalidChain, saying: words)
    }

    @Test(arguments: [
        ("rsa:2048", "", true, true), ("ed25519", "", true, true), ("rsa:1024", "", false, true),
        ("rsa:768", "", false, false), ("ec -pkeyopt ec_paramgen_curve:P-224", "", false, false),
        (OpenSSLAuthority.ecKey, "-sha1", false, true),
    ])
    func theFloorAndItsException(key: String, options: String, passes: Bool, isExcused: Bool) throws {
        let issuing = try root.issue("issuing", ["basicConstraints=CA:true"], key: key, options: options)
        let chains = [
            [try root.issue("server", names, key: key, options: options).certificate],
            [try issuing.server(bank).certificate, issuing.certificate],
        ]
        let lenient = TrustRequirements(trusting: root.certificate) { $0.allowsWeakCertificates = true }
        for chain in chains {
            #expect(try rule.judge(chain).finding?.kind == (passes ? nil : .weakCrypto))
            #expect(try lenient.judge(chain).finding?.kind == (isExcused ? nil : .weakCrypto))
        }
    }

    @Test func anAnchorsOwnSignatureDoesNotMatterButMD5BelowItDoes() throws {
        let old = try OpenSSLAuthority.root("old", key: "rsa:2048", options: "-sha1")
        var trusting = TrustRequirements(trusting: old.certificate)
        expectTrusted(try trusting.judge([old.server(bank).certificate]))
        trusting.allowsWeakCertificates = true
        let chain = [try old.issue("md5", names, options: "-md5").certificate]
        expect(try trusting.judge(chain), refusedAs: .weakCrypto, saying: "MD5")
    }

    @Test(arguments: [(398, true, true), (399, true, false), (825, false, true), (826, false, false)])
    func lifetimeIsLimitedOnRequest(days: Int, isSystem: Bool, passes: Bool) throws {
        let chain = [try root.issue("server", names, days: days).certificate]
        var limited = TrustRequirements(anchors: [CertificatePool([root.certificate], isSystem: isSystem)])
        expectTrusted(try limited.judge(chain))
        limited.limitsLifetime = true
        #expect(try limited.judge(chain).finding?.kind == (passes ? nil : .invalidChain))
    }
}
