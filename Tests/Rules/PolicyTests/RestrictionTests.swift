import Addresses
import PKI
import Support
import TestSupport
import Testing
import Trust

@testable import Policy

/// What is in force while a reload is held back.
struct RestrictionTests {
    private static let callers = "callers: {x: {networks: [10.1.0.0/16]}, y: {networks: [10.2.0.0/16]}}\n"

    private func restricted(_ old: String, by new: String) throws -> Configuration {
        try load(old).restricted(by: load(new))
    }

    private func rule(_ old: String, by new: String) throws -> Rule {
        let common = Self.callers + "credentials: {key: {type: header, secret: a/b}}\n"
        return try restricted(common + "defaults: {\(old)}", by: common + "defaults: {\(new)}")["a.test"]
    }

    @Test func aCallerIsAdmittedExactlyWhenBothVersionsAdmitIt() throws {
        var generator = SeededGenerator(seed: 13)
        let patterns = ["a.test", "a.test:443", "'*.test'", "'**.a.test'", "'*.a.test:8443'", "b.a.test"]
        let settings = [
            "action: allow", "action: deny", "ports: [443]", "ports: [8443]", "ports: any", "callers: [x]",
            "callers: [y]", "callers: any",
        ]
        func randomConfiguration() throws -> Configuration {
            let rules = (["defaults"] + patterns.filter { _ in Bool.random(using: &generator) }).map {
                "\($0): {\(settings[Int.random(in: settings.indices, using: &generator)])}"
            }
            return try load(
                "\(Self.callers)\(rules[0])\nhosts: {\(rules.dropFirst().joined(separator: ", "))}")
        }
        func admitted(_ configuration: Configuration) throws -> Set<String> {
            var admitted: Set<String> = []
            for host in ["a.test", "b.a.test", "c.b.a.test", "d.test", "e.example"] {
                for port: UInt16 in [443, 8443, 9] {
                    let rule = try configuration["\(host):\(port)"]
                    guard rule.action == .allow, rule.ports?.contains(port) != false else { continue }
                    admitted.formUnion(
                        (rule.callers ?? configuration.callers.names).map { "\($0) \(host):\(port)" })
                }
            }
            return admitted
        }
        for _ in 0..<200 {
            let old = try randomConfiguration()
            let new = try randomConfiguration()
            #expect(try admitted(old.restricted(by: new)) == admitted(old).intersection(admitted(new)))
        }
    }

    @Test(arguments: [
        ("identity: a", "", [nil, nil]),
        ("identity: a", "identity: b", ["a", "a"]),
        ("identity: a", "identity: {x: b}", ["a", nil]),
        ("identity: {x: a, y: b}", "identity: {y: b}", [nil, "b"]),
        ("", "identity: a", [String?.none, nil]),
    ])
    func anIdentityCanBeTakenAwayButNotGivenOrReplaced(old: String, new: String, expected: [String?]) throws {
        let rule = try rule(old, by: new)
        #expect(["x", "y"].map { rule.identity(for: CallerName($0)) } == expected)
    }

    @Test(arguments: [
        ("credential: key", "credential: none", Setting.credential),
        ("private: true", "private: [10.0.0.0/8]", .privateAddresses),
        ("private: [10.0.0.0/8]", "private: [10.1.0.0/16]", .privateAddresses),
        ("transport: {cleartext: true}", "transport: {cleartext: false}", .cleartext),
        ("transport: {min_tls: '1.2'}", "transport: {min_tls: '1.3'}", .minTLS),
        ("transport: {weak_certificates: true}", "transport: {weak_certificates: false}", .weakCertificates),
        ("revocation: soft", "revocation: hard", .revocation),
        ("strict: false", "strict: true", .strict),
        ("pins: none", "pins: {ca: \(pin(1))}", .pins),
        ("pins: {ca: [\(pin(1)), \(pin(2))]}", "pins: {ca: \(pin(1))}", .pins),
        ("pins: {ca: \(pin(1))}", "pins: {ca: \(pin(1)), leaf: \(pin(2))}", .pins),
        ("pins: {ca: \(pin(1)), enforce: false}", "pins: {ca: \(pin(1))}", .pins),
    ])
    func theStricterValueHoldsWhicheverCameFirst(loose: String, strict: String, setting: Setting) throws {
        let expected = try #require(try rule(strict, by: strict).statement(of: setting)).value
        #expect(try rule(loose, by: strict).statement(of: setting)?.value == expected)
        #expect(try rule(strict, by: loose).statement(of: setting)?.value == expected)
    }

    @Test func aFileOfAnchorsMayLoseARootButNotGainOne() throws {
        let roots = try ["A", "B"].map { try Issued.root($0).certificate }
        let both = try load("defaults: {anchors: [ca.pem]}", files: ["ca.pem": roots[0].pem + roots[1].pem])
        let one = try load("defaults: {anchors: [ca.pem]}", files: ["ca.pem": roots[1].pem])
        for merged in [both.restricted(by: one), one.restricted(by: both)] {
            #expect(try merged["a.test"].trust.anchors.flatMap(\.certificates) == [roots[1]])
        }
    }

    @Test func anEditThatAlsoAddsARootStillTakesOneAway() throws {
        let roots = try ["A", "B", "C"].map { try Issued.root($0).certificate }
        let files = [
            "a.pem": roots[0].pem, "b.pem": roots[1].pem, "c.pem": roots[2].pem,
            "ab.pem": roots[0].pem + roots[1].pem, "ac.pem": roots[0].pem + roots[2].pem,
        ]
        func trusted(_ inForce: String, held: String) throws -> [Certificate] {
            try load("defaults: {anchors: [\(inForce)]}", files: files)
                .restricted(by: load("defaults: {anchors: [\(held)]}", files: files))["a.test"]
                .trust.anchors.flatMap(\.certificates)
        }
        #expect(try trusted("ab.pem", held: "ac.pem") == [roots[0]])
        #expect(try trusted("a.pem, b.pem", held: "ac.pem") == [roots[0]])
        #expect(try trusted("ab.pem", held: "a.pem, b.pem, c.pem") == [roots[0], roots[1]])
        #expect(try trusted("ab.pem", held: "c.pem") == [roots[0], roots[1]])
    }

    @Test func theSystemsBundleMayLoseARootButNotGainOne() throws {
        let roots = try ["A", "B"].map { try Issued.root($0).certificate }
        func material(_ text: String) -> TrustMaterial {
            TrustMaterial(systemBundle: LoadedFile(file: "system.pem", contents: Array(text.utf8)))
        }
        let both = material(roots[0].pem + roots[1].pem)
        let one = material(roots[1].pem)
        let swapped = material(try roots[1].pem + Issued.root("C").certificate.pem)
        for merged in [both.restricted(by: one), one.restricted(by: both), both.restricted(by: swapped)] {
            #expect(merged.certificates(of: .system).certificates == [roots[1]])
        }
    }

    @Test func anAddressRuleOfEitherVersionDeniesButDefaultsDoNot() throws {
        let configuration = try restricted(
            "hosts: {10.1.0.0/16: {action: deny}, 10.0.0.0/8: {action: allow}}",
            by: "defaults: {action: deny}\nhosts: {10.2.0.0/16: {action: deny}}")
        let denied = ["10.1.0.1", "10.2.0.1", "10.3.0.1"].compactMap { IPAddress($0) }.map {
            configuration.rules.denial(ofAddress: SocketAddress(ip: $0, port: 443)) != nil
        }
        #expect(denied == [true, true, false])
    }

    @Test(arguments: [
        ("callers: {x: {networks: [10.1.0.0/16]}}", ["x", "x", nil]),
        ("callers: {x: {networks: [10.1.1.0/24]}, y: {networks: [10.0.0.0/8]}}", [nil, "x", "y"]),
        ("callers: {z: {networks: [10.0.0.0/8]}}", [nil, nil, nil]),
        ("callers: {x: {networks: [10.1.0.0/16], password: a/b}}", [String?.none, nil, nil]),
        ("workers: 1", ["x", "x", "y"]),
    ])
    func aCallerMustBeKnownToBothVersions(new: String, expected: [String?]) throws {
        let callers = try restricted(Self.callers, by: new).callers
        let addresses = ["10.1.0.1", "10.1.1.1", "10.2.0.1"].compactMap { IPAddress($0) }
        #expect(addresses.map { callers.caller(at: $0)?.text } == expected)
        #expect(!callers.isEmpty)
    }

    @Test func aRemovedCallerDoesNotBecomeTheOneWithAWiderNetwork() throws {
        let wide = "all: {networks: [10.0.0.0/8]}"
        let callers = try restricted(
            "callers: {\(wide), x: {networks: [10.1.0.0/16]}}", by: "callers: {\(wide)}"
        ).callers
        #expect(callers.caller(at: try #require(IPAddress("10.1.0.1"))) == nil)
        #expect(callers.caller(at: try #require(IPAddress("10.2.0.1")))?.text == "all")
    }
}
