import Addresses
import Support
import Testing

@testable import Policy

/// `protocol` and `alpn`.
struct ProtocolSettingTests {
    @Test(arguments: ["http", "postgres", "smtp"]) func alpnIsOnlyForBytes(payload: String) throws {
        let wide = "'*.a.test': {protocol: bytes, alpn: [mqtt]}"
        expectError(
            outcome("hosts: {\(wide), x.a.test: {protocol: \(payload)}}"), "`protocol: \(payload)`",
            "`alpn: []`")
        let lifted = try load("hosts: {\(wide), x.a.test: {protocol: \(payload), alpn: []}}")
        #expect(try lifted["y.a.test"][RuleKeys.alpn] == ["mqtt"])
    }

    @Test(arguments: ["'mqtt,amqp'", "'mqtt amqp'", String(repeating: "x", count: 256)])
    func aNameThatCannotBeMeantIsAnError(name: String) {
        expectError(outcome("hosts: {a.test: {protocol: bytes, alpn: [\(name)]}}"), "one protocol's name")
    }

    @Test(arguments: ["protocol: smtp", "alpn: [mqtt]"]) func aPinFileMayNotSetThem(setting: String) {
        expectError(outcome(files: ["pins/a": "hosts: {a.test: {\(setting)}}"]), "a pin file may not set")
    }

    @Test(arguments: ["postgres", "smtp"]) func aCredentialCannotBeAdded(payload: String) {
        let yaml = """
            credentials: {key: {type: header, secret: a/key}}
            hosts: {a.test: {protocol: \(payload), credential: key}}
            """
        expectError(outcome(yaml), "cannot carry the credential")
    }

    @Test func eachKeepsConnectionsApart() throws {
        let settings = ["bytes", "postgres", "smtp", "bytes, alpn: mqtt"]
        let connections = try settings.map {
            try load("hosts: {a.test: {protocol: \($0)}}")["a.test"].connection
        }
        #expect(Set(connections).count == settings.count)
    }

    @Test func aPinnedHostIsProbedWhereItsTunnelLeads() throws {
        let configuration = try load(
            """
            listen:
              - {tunnel: "127.0.0.1:5433", to: "db.test:5432"}
              - {tunnel: "127.0.0.1:6380", to: "unpinned.test:6380"}
            hosts:
              api.test: {pins: {ca: \(pin(1))}}
              db.test: {protocol: postgres, pins: {ca: \(pin(1))}}
            """)
        #expect(configuration.pinnedEndpoints.map(\.description) == ["api.test:443", "db.test:5432"])
    }
}
