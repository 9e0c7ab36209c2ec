import Support
import Testing

@testable import Policy

/// The exceptions for one odd partner.
struct SingleHostKeyTests {
    private static let settings = [
        "server_name: b.test", "common_name: true", "transport: {max_tls: 1.2}",
        "transport: {extra_curves: [BrainpoolP256r1, secp256k1]}", "transport.secure_renegotiation: false",
    ]

    @Test(arguments: settings) func anExceptionCoversOneHost(setting: String) throws {
        let configuration = try load("hosts: {a.test: {\(setting)}}")
        let usual = try load()["a.test"].connection
        #expect(try configuration["a.test:8443"].connection != usual)
        #expect(try configuration["x.a.test"].connection == usual)
        #expect(configuration.relaxations.count == 1)
    }

    @Test(arguments: settings) func anExceptionIsRefusedAnywhereWider(setting: String) {
        expectError(outcome("defaults: {\(setting)}"), "for one host", "`defaults`")
        for pattern in ["*.a.test", "**.a.test", "10.0.0.0/8"] {
            expectError(outcome("hosts: {\"\(pattern)\": {\(setting)}}"), "for one host", pattern)
        }
        expectError(outcome(files: ["pins/a": "hosts: {a.test: {\(setting)}}"]), "a pin file may not set")
    }

    @Test(arguments: settings.dropFirst()) func aHeldReloadMayEndAnExceptionButNotBeginOne(setting: String)
        throws
    {
        let excepted = try load("hosts: {a.test: {\(setting)}}")["a.test"]
        let usual = try load()["a.test"]
        #expect(excepted.restricted(by: usual).connection == usual.connection)
        #expect(usual.restricted(by: excepted).connection == usual.connection)
    }

    @Test(arguments: [
        ("server_name: \"*.b.test\"", "not a host name"),
        ("transport: {extra_curves: P-192}", "brainpoolP256r1"),
        ("transport: {max_tls: 1.1}", "`transport.min_tls: \"1.1\"`"),
        ("transport: {min_tls: 1.3}, transport.min_tls: 1.2", "is repeated"),
    ])
    func aBadValueIsNamed(setting: String, words: String) {
        expectError(outcome("hosts: {a.test: {\(setting)}}"), words)
    }

    @Test func anInheritedFloorMayNotExceedTheHighestVersion() {
        let yaml = "defaults: {transport: {min_tls: 1.3}}\nhosts: {a.test: {transport: {max_tls: 1.2}}}"
        expectError(outcome(yaml), "pingate.yaml:2", "that pingate.yaml:1 sets")
    }

    @Test func aLimitMayBePastedAsAdviceGivesIt() throws {
        let limits = try load("limits: {streams: 7}\nlimits.chain_bytes: 4096").limits
        #expect(limits.streams == 7)
        #expect(limits.chainBytes == 4096)
        expectError(outcome("limits: {streams: 7}\nlimits.streams: 8"), "is repeated")
    }
}
