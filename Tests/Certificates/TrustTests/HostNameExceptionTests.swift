import Addresses
import PKI
import Support
import TestSupport
import Testing
import Trust

struct HostNameExceptionTests {
    let root: OpenSSLAuthority
    let rule: TrustRequirements
    let byCommonName: TrustRequirements

    init() throws {
        root = try .root()
        rule = TrustRequirements(trusting: root.certificate)
        byCommonName = TrustRequirements(trusting: root.certificate) { $0.allowsCommonName = true }
    }

    @Test func aWildcardCoversAnUnderscoreUnlessStrict() throws {
        let chain = [try root.issue("wild", ["subjectAltName=DNS:*.Bank.test,DNS:*.test"]).certificate]
        expectTrusted(try rule.judge(chain, host: "shop_17.bank.test"))
        for host in ["a.shop_17.bank.test", "shop_17.test", "shop_17.other.test"] {
            expect(try rule.judge(chain, host: host), refusedAs: .hostnameMismatch)
        }
        let strict = TrustRequirements(trusting: root.certificate) { $0.isStrict = true }
        let verdict = try strict.judge(chain, host: "shop_17.bank.test")
        expect(verdict, refusedAs: .hostnameMismatch)
        #expect(verdict.finding?.fix.contains("`strict: false`") == true)
    }

    @Test(arguments: [
        ("DNS:*.other.test,DNS:node7.test", "node7.test"), ("DNS:*.other.test", "api.other.test"),
        ("IP:192.0.2.1", "192.0.2.1"),
    ])
    func theAdvisedServerNameReplacesTheHosts(names: String, advised: String) throws {
        let chain = [try root.issue("other", ["subjectAltName=\(names)"]).certificate]
        #expect(try rule.judge(chain).finding?.fix.contains("`server_name: \(advised)`") == true)
        let renamed = try TrustRequirements(trusting: root.certificate) {
            $0.serverName = try HostName(parsing: advised)
        }
        expectTrusted(try renamed.judge(chain))
        expect(try renamed.judge([root.server(bank).certificate]), refusedAs: .hostnameMismatch)
    }

    @Test func aCommonNameCountsOnlyWithoutAlternativeNames() throws {
        let bare = [try root.issue(bank, []).certificate]
        expectTrusted(try byCommonName.judge(bare))
        expect(try byCommonName.judge(bare, host: "other.test"), refusedAs: .hostnameMismatch)
        let named = [try root.issue(bank, ["subjectAltName=DNS:other.test"]).certificate]
        expect(try byCommonName.judge(named), refusedAs: .hostnameMismatch)
    }

    @Test func aCommonNameNeverCountsUnderTheSystemsRoots() throws {
        let chain = [try root.issue(bank, []).certificate]
        var system = TrustRequirements(anchors: [CertificatePool([root.certificate], isSystem: true)])
        #expect(try system.judge(chain).finding?.fix.contains("common_name") == false)
        system.allowsCommonName = true
        expect(try system.judge(chain), refusedAs: .hostnameMismatch, saying: "system's roots")
    }

    @Test(arguments: [
        ("permitted;DNS:bank.test", true), ("permitted;DNS:.bank.test", true),
        ("excluded;DNS:shop.test", true),
        ("permitted;DNS:shop.test", false), ("permitted;DNS:k.test", false),
        ("excluded;DNS:Bank.test", false),
    ])
    func aCommonNameIsHeldToNameConstraints(constraint: String, passes: Bool) throws {
        let issuing = try root.intermediate("issuing", "nameConstraints=\(constraint)")
        let chain = [try issuing.issue(bank, []).certificate, issuing.certificate]
        #expect(try byCommonName.judge(chain).finding?.kind == (passes ? nil : .hostnameMismatch))
    }
}
