import Addresses
import Policy
import Support
import Telemetry
import TestSupport
import Testing

@Suite struct EndpointHealthTests {
    private let health = EndpointHealth()
    private let fault = EndpointHealth.Fault(name: "connection-refused", detail: "", time: .now)

    private func apply(hosts: String) throws {
        let scratch = try Scratch()
        health.apply(try Configuration.load(scratch.write("pingate.yaml", "hosts: {\(hosts)}")))
    }

    private func note(_ host: String, under rule: String, at target: String? = nil, isUp: Bool) throws {
        try health.note(
            Endpoint(parsing: host), under: HostPattern(parsing: rule),
            at: target.map { try Endpoint(parsing: $0) },
            isUp: isUp, fault: isUp ? nil : fault)
    }

    private var lines: [String] { health.all.map { "\($0.rule) \($0.endpoint) \($0.isUp ? "up" : "down")" } }

    @Test func itListsOnlyWhatIsConfiguredAndAReloadKeepsWhatStays() throws {
        try apply(
            hosts:
                "a.test: {connect_to: [p.test:1, s.test:1]}, b.test: {strict: true}, c.test: {action: deny}")
        try note("a.test:443", under: "a.test", at: "p.test:1", isUp: false)
        try note("a.test:443", under: "a.test", at: "other.test:1", isUp: false)
        #expect(lines == ["a.test p.test:1 down", "a.test s.test:1 up", "b.test b.test up"])
        try apply(hosts: "a.test: {connect_to: p.test:1}")
        #expect(lines == ["a.test p.test:1 down"])
        try note("a.test:443", under: "a.test", at: "p.test:1", isUp: true)
        #expect(lines == ["a.test p.test:1 up"])
        #expect(health.all.first?.lastFault == fault)
    }

    @Test func aWildcardIsDownOnlyWhenNoneOfItsHostsWorks() throws {
        try apply(hosts: "\"*.a.test\": {strict: true}")
        try note("api.a.test:443", under: "*.a.test", isUp: true)
        try note("typo.a.test:443", under: "*.a.test", isUp: false)
        #expect(lines == ["*.a.test *.a.test up"])
        try note("api.a.test:443", under: "*.a.test", isUp: false)
        #expect(lines == ["*.a.test *.a.test down"])
    }
}
