import Support
import TestSupport
import Testing

@testable import Policy

struct PartnerSettingTests {
    @Test(arguments: [
        ("none", "null"), ("b.test:1", #""b.test:1""#), ("[b.test:1]", #""b.test:1""#),
        ("[c.test:2, b.test:1]", #"["c.test:2","b.test:1"]"#),
    ])
    func endpointsKeepTheirOrderAndOneIsNoList(written: String, shown: String) throws {
        #expect(
            try load("hosts: {a.test: {connect_to: \(written)}}")["a.test"].json(of: .connectTo).text == shown
        )
    }

    @Test(arguments: [
        ("connect_to: []", "HOST:PORT"), ("connect_to: [b.test:1, B.test:1]", "listed twice"),
        ("connect_to: [b.test:1, c.test]", "has no port"), ("source_address: 0.0.0.0", "one IP address"),
        ("source_address: 127.0.0.1:80", "without a port"), ("limits: {max_connections: 0}", "from 1 to"),
        ("limits: {max_wait: 5}", "a length of time"), ("limits: {max_conections: 5}", "max_connections"),
        ("max_wait: 5s", "indent it under `limits`"),
        ("limits: {max_wait: 5s}, limits.max_wait: 6s", "is repeated"),
    ])
    func aMistakeIsNamed(setting: String, words: String) {
        expectError(outcome("hosts: {a.test: {\(setting)}}"), words)
    }

    @Test(arguments: ["source_address: 127.0.0.1", "limits: {max_wait: 1s}"])
    func aPinFileHasNoSay(setting: String) {
        expectError(outcome(files: ["pins/a": "hosts: {a.test: {\(setting)}}"]), "a pin file may not set")
    }

    @Test func eachTimeoutIsInheritedByItselfAndConnectingCoversTheHandshake() throws {
        let configuration = try load(
            """
            limits: {stream_timeout: 2h}
            hosts: {"*.a.test": {limits: {connect_timeout: 2s}}, b.a.test: {limits: {response_timeout: 9s}}}
            """)
        let timeouts = RuleTimeouts(of: try configuration["b.a.test"])
        let limits = try #require(timeouts).applied(
            to: configuration.limits)
        #expect(limits.connectTimeout == .seconds(2))
        #expect(limits.handshakeTimeout == .seconds(2))
        #expect(limits.responseTimeout == .seconds(9))
        #expect(limits.streamTimeout == .hours(2))
        #expect(try RuleTimeouts(of: configuration["c.test"]) == nil)
    }

    @Test(arguments: [
        ("limits: {max_wait: 1s}", "does nothing here"),
        ("source_address: 127.0.0.1, via: 'http://proxy.test:8080'", "the address of the parent proxy"),
    ])
    func checkWarnsOfASettingThatCannotWork(setting: String, words: String) throws {
        #expect(
            try load("hosts: {a.test: {\(setting)}}").advice(at: .now).contains { $0.message.contains(words) }
        )
    }
}
