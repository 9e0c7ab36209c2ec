import Addresses
import Support
import TestSupport
import Testing

@testable import Policy

struct CallerMatchingTests {
    private static let listener = "listen: [{proxy: 3129, tls: true}]\n"

    private func callers(_ text: String) throws -> CallerTable {
        let builder = RuleBuilder(reader: SourceReader())
        let table = try CallerTable(YAMLReader.document(text, from: "pingate.yaml"), builder: builder)
        if let problem = builder.errors.first ?? builder.warnings.first { throw problem }
        return table
    }

    @Test(arguments: [
        ("spiffe://corp/payouts/api", "api"), ("spiffe://corp/payouts/batch", "team"),
        ("spiffe://corp/payouts/eu/batch", "team"), ("spiffe://corp/payouts", "all"),
        ("spiffe://corp/payouts2/a", "all"),
        ("spiffe://corp", nil), ("spiffe://corp.evil/payouts/a", nil), ("spiffe://corp/payouts/", nil),
        ("spiffe://corp/payouts/../a", nil), ("spiffe://corp/payouts/%2e%2e/a", nil),
        ("spiffe://corp/payouts//a", nil),
        ("spiffe://corp/payouts/a?b", nil), ("spiffe://corp/vault/a", nil),
    ])
    func theLongestSPIFFEPrefixDecides(name: String, caller: String?) throws {
        let table = try callers(
            """
            all: {certificate: "spiffe://corp/*"}
            team: {certificate: "spiffe://corp/payouts/*"}
            api: {certificate: "spiffe://corp/payouts/api"}
            elsewhere: {certificate: "spiffe://corp/vault/*", networks: [10.0.0.0/8]}
            """)
        #expect(table.caller(at: .loopback, certificateNames: [name])?.text == caller)
    }

    @Test(arguments: [("billing/api", "api"), ("billing/batch", "team"), ("billing2/api", nil)])
    func anAccountsOwnCallerWinsOverItsNamespaces(account: String, caller: String?) throws {
        let table = try callers("{api: {service_account: billing/api}, team: {service_account: billing/*}}")
        #expect(table.caller(runningAs: try ServiceAccount(parsing: account))?.name.text == caller)
    }

    @Test func aTokensCallerIsNeverKnownByItsNetworkAlone() throws {
        #expect(try callers("a: {service_account: a/b, networks: [127.0.0.1]}").caller(at: .loopback) == nil)
    }

    @Test(arguments: [
        ("a: {service_account: billing}", "is not a service account"),
        ("a: {service_account: \"*/api\"}", "is not a service account"),
        ("a: {service_account: Billing/api}", "is not a service account"),
        ("a: {service_account: a/b, password: c/d}", "both a password and a token"),
        ("{a: {service_account: a/b}, b: {service_account: a/b}}", "already belongs"),
        ("a: {password: []}", "must name a keychain item"),
        ("a: {certificate: \"spiffe://corp/pay*\"}", "matches only a `*`"),
    ])
    func aMistakeInACallerIsNamed(text: String, words: String) throws {
        let problem = try #require(throws: Problem.self) { try callers(text) }
        #expect(problem.message.contains(words))
    }

    @Test(arguments: [
        ("callers: {a: {service_account: a/b}}", "no listener has `tls`"),
        ("kubernetes: {keys: \"http://keys.test/jwks\"}", "an https:// URL"),
        ("kubernetes: {server: \"http://127.0.0.1\"}", "https:// URL"),
        ("kubernetes: {keys: absent.json}", "does not exist"),
        ("kubernetes: {max_key_age: 1m}", "before they are fetched again"),
        ("keychain: {create: true, agent_socket: s}", "runs by itself"),
        ("ca: {key: ca.key}", "has no `certificate`"),
    ])
    func aMistakeInTheSettingsIsNamed(text: String, words: String) throws {
        let problem = try #require(throws: Problem.self) { try load(text) }
        #expect(problem.message.contains(words))
    }

    @Test func aHeldReloadAdmitsOnlyWhatBothVersionsDo() throws {
        let old = try callers("{a: {service_account: billing/*}, b: {password: [b/old, b/new]}}")
        let table = try old.restricted(
            by: callers("{a: {service_account: billing/api}, b: {password: b/new}}"))
        #expect(table.caller(runningAs: try ServiceAccount(parsing: "billing/api"))?.name.text == "a")
        #expect(table.caller(runningAs: try ServiceAccount(parsing: "billing/batch")) == nil)
        #expect(table[CallerName("b")]?.passwords == ["b/new"])
    }

    @Test(arguments: [
        ("service_account: a/b}}", "service_account: a/*}}", Change.Effect.loosens),
        ("service_account: a/*}}", "service_account: a/b}}", .tightens),
        ("password: a/b}}", "password: [a/b, a/c]}}", .loosens),
        ("password: [a/b, a/c]}}", "password: a/c}}", .tightens),
        ("service_account: a/b}}", "service_account: a/b}}\nkubernetes: {audience: api}", .loosens),
        ("service_account: a/b}}", "service_account: a/b}}\nkubernetes: {issuer: other}", .loosens),
        ("service_account: a/b}}", "service_account: a/b}}\nkubernetes: {max_key_age: 1h}", .tightens),
    ])
    func aDiffSaysWhetherMoreCanCall(old: String, new: String, effect: Change.Effect) throws {
        let start = Self.listener + "callers: {a: {"
        #expect(
            try ConfigurationDiff(from: load(start + old), to: load(start + new)).changes.map(\.effect) == [
                effect
            ])
    }

    @Test(arguments: [
        ("networks: [10.0.0.0/8]", "networks: [10.1.0.0/16]", "10.1.0.0/16"),
        ("service_account: n/*", "service_account: n/t", "n/t"),
        ("certificate: 'spiffe://d/n/*'", "certificate: 'spiffe://d/n/t/*'", "spiffe://d/n/t/*"),
    ])
    func removingACallerLoosensIfItsClientsThenPassForAWiderOne(wide: String, narrow: String, clients: String)
        throws
    {
        let files = ["ca.pem": try Issued.root("CA").certificate.pem]
        let start = "listen: [{proxy: 3129, tls: {client_anchors: [ca.pem]}}]\ncallers: {billing: {\(wide)}"
        let old = try load(start + ", guests: {\(narrow)}}", files: files)
        let new = try load(start + "}", files: files)
        let first = try ConfigurationDiff(from: old, to: new).changes.first
        #expect(first?.effect == .loosens)
        #expect(first?.text == "\(clients) now passes for billing, in place of guests")
    }
}
