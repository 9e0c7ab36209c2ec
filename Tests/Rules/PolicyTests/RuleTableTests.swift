import Addresses
import Support
import TestSupport
import Testing

@testable import Policy

@Suite struct RuleTableTests {
    /// Most specific first, for x.b.a.test:443.
    static let ranking = [
        "x.b.a.test:443", "x.b.a.test", "**.x.b.a.test", "*.b.a.test:443", "*.b.a.test", "**.b.a.test:443",
        "**.b.a.test", "**.a.test", "**.test",
    ]

    @Test(arguments: ranking.indices)
    func theMostSpecificPatternWins(first: Int) throws {
        var generator = SeededGenerator(seed: UInt64(first))
        let others = ["*.a.test", "*.x.b.a.test", "x.b.a.test:444", "b.a.test"]
        let lines = (Self.ranking[first...] + others).shuffled(using: &generator).map {
            "  '\($0)': {identity: '\($0)'}"
        }
        let configuration = try load((["hosts:"] + lines).joined(separator: "\n"))
        #expect(try configuration["X.b.a.test."].identity(for: nil) == Self.ranking[first])
    }

    @Test func wildcardsReachAsFarAsTheySay() throws {
        let configuration = try load("hosts: {'*.a.test': {action: deny}, '**.b.test': {action: deny}}")
        let hosts = ["a.test", "x.a.test", "y.x.a.test", "b.test", "y.x.b.test", "xb.test"]
        #expect(
            try hosts.filter { try configuration[$0].action == .deny } == [
                "x.a.test", "b.test", "y.x.b.test",
            ])
    }

    @Test func eachSettingIsInheritedByItself() throws {
        let configuration = try load(
            """
            defaults: {transport: {min_tls: 1.3}, action: deny}
            hosts:
              api.a.test: {identity: payments, transport: {cleartext: true}, action: allow}
              open.a.test: {pins: none}
            """, files: ["pins/a": "hosts:\n  '*.a.test':\n    pins: {ca: \(pin(1))}"])
        let rule = try configuration["api.a.test"]
        #expect(rule.trust.pins?.ca == [pin(1)])
        #expect(rule.identity(for: nil) == "payments")
        #expect(rule.transport == TransportPolicy(minimumVersion: .tls13, allowsCleartext: true))
        let places = [Setting.pins, .minTLS, .cleartext, .mode].map { rule.place(of: $0)?.description }
        #expect(places == ["pins/a:3", "pingate.yaml:1", "pingate.yaml:3", nil])
        #expect(rule.actionIsFromPattern)
        #expect(try !configuration["open.a.test"].actionIsFromPattern)
        #expect(try configuration["open.a.test"].pins == nil)
    }

    @Test func filesThatDisagreeAreBothNamed() throws {
        func file(_ first: Int, _ second: Int) -> String {
            "hosts:\n  a.test: {pins: [\(pin(first)), \(pin(second))]}"
        }
        expectError(
            outcome(files: ["pins/a": file(1, 2), "pins/b": file(1, 3)]), "pins/a:2", "pins/b:2", "`pins`")
        #expect(try load(files: ["pins/a": file(1, 2), "pins/b": file(2, 1)])["a.test"].pins?.any.count == 2)
    }

    @Test func theMostSpecificAddressRuleDecidesADenial() throws {
        let rules = try load(
            """
            defaults: {action: deny}
            hosts:
              127.0.0.0/8: {action: allow}
              127.0.0.5: {action: deny}
              10.0.0.0/8: {action: deny}
              10.1.0.0/16:443: {action: allow}
              10.2.0.0/16: {upgrade: true}
              '[fd00::]/8': {action: deny}
            """
        ).rules
        let expected: [String: Int?] = [
            "127.0.0.4:443": nil, "127.0.0.5:443": 4, "[::ffff:127.0.0.5]:1": 4, "10.1.0.1:443": nil,
            "10.1.0.1:80": 5,
            "10.2.0.1:443": 5, "[64:ff9b::a00:1]:443": 5, "[fd12::1]:443": 8, "192.0.2.1:443": nil,
        ]
        for (text, line) in expected {
            let address = try #require(try Endpoint(parsing: text).socketAddress)
            #expect(rules.denial(ofAddress: address)?.line == line, "\(text)")
        }
    }

    @Test func aCallerLeftOutOfAMapGetsNoIdentity() throws {
        let rule = try load(
            """
            callers: {a: {networks: 10.1.0.0/16}, b: {networks: 10.2.0.0/16}}
            hosts: {'**.test': {identity: wide}, x.test: {identity: {a: mine}}}
            """)["x.test"]
        #expect([CallerName("a"), CallerName("b"), nil].map(rule.identity) == ["mine", nil, nil])
    }

    @Test func anIdentityNeverMeetsPassthrough() throws {
        expectError(outcome("hosts: {a.test: {mode: passthrough, identity: x}}"), "passthrough")
        expectError(
            outcome("defaults: {identity: x}\nhosts: {a.test: {mode: passthrough}}"), "yaml:1", "yaml:2")
        expectError(
            outcome("hosts: {'**.test:8443': {mode: passthrough}, a.test: {identity: x}}"), "passthrough")
        let lifted = try load("defaults: {identity: x}\nhosts: {a.test: {mode: passthrough, identity: none}}")
        #expect(try lifted["a.test"].identity(for: nil) == nil)
    }

    @Test func privateRangesAdmitOnlyThemselves() throws {
        let configuration = try load("hosts: {a.test: {private: 10.2.0.0/16}, b.test: {private: true}}")
        let addresses = ["10.2.0.1", "10.3.0.1", "8.8.8.8"].compactMap { IPAddress($0) }
        #expect(addresses.map(try configuration["a.test"].privateAddresses.allows) == [true, false, true])
        #expect(addresses.map(try configuration["b.test"].privateAddresses.allows) == [true, true, true])
        #expect(addresses.map(try configuration["c.test"].privateAddresses.allows) == [false, false, true])
    }

    @Test func listsThePinnedEndpoints() throws {
        let rules = try load(
            """
            hosts:
              '*.a.test': {pins: \(pin(1))}
              x.a.test: {ports: [8443, 444]}
              y.a.test: {action: deny}
              b.test:9443: {pins: \(pin(1))}
              c.test: {pins: \(pin(1))}
              d.test: {upgrade: true}
            """
        ).rules
        #expect(
            rules.pinnedEndpoints.map(\.description) == [
                "x.a.test:444", "x.a.test:8443", "b.test:9443", "c.test:443",
            ])
    }
}
