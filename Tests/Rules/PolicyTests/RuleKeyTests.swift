import Support
import TestSupport
import Testing

@testable import Policy

/// What follows from a key's declaration.
struct RuleKeyTests {
    private static let booleans = Setting.allCases.filter {
        $0.declaration is RuleKey<Bool> && ![.transparency, .postQuantum].contains($0)
    }

    private func yaml(_ setting: Setting, _ value: Bool) -> String {
        let pair = "\(setting.key): \(value)"
        return "hosts: {a.test: {\(setting.isUnderTransport ? "transport: {\(pair)}" : pair)}}"
    }

    @Test(arguments: Setting.allCases) func aSettingLeadsToItsOwnDeclaration(setting: Setting) {
        #expect(setting.declaration.setting == setting)
    }

    @Test(arguments: Setting.allCases) func theManualListsEveryKey(setting: Setting) throws {
        let manual = try Project.root.resolving("docs/configuration.md").read(limit: 1 << 20)
        #expect(manual.firstRange(of: "\n| `\(setting)` |".utf8) != nil)
    }

    @Test(arguments: booleans, [true, false]) func aBooleanIsReadAndShown(setting: Setting, value: Bool)
        throws
    {
        let rule = try load(yaml(setting, value))["a.test"]
        let key = try #require(setting.declaration as? RuleKey<Bool>)
        #expect(rule[key] == value)
        #expect(rule.json(of: setting).text == "\(value)")
    }

    @Test(arguments: booleans) func aPinFileSetsOnlyTheKeysThatAllowIt(setting: Setting) {
        let result = outcome(files: ["pins/a": yaml(setting, true)])
        if setting.isAllowedInPinFile {
            #expect(result.errors == [])
        } else {
            expectError(result, "a pin file may not set", setting.key)
        }
    }

    @Test func aPinFileHasNoSayInAccessOrRoutes() {
        let allowed = Setting.allCases.filter { $0.isAllowedInPinFile && !$0.isUnderTransport }
        #expect(allowed == [.anchors, .pins, .revocation])
    }

    @Test(arguments: [
        "pins: {ca: \(pin(1))}", "revocation: hard", "strict: true", "lifetime_limits: true", "http2: false",
        "fetch_intermediates: true", "connect_to: 10.0.0.1:443", "via: 'http://proxy.test:8080'",
        "transport: {min_tls: 1.3}", "transport: {forward_secrecy: false}",
        "transport: {renegotiation: true}",
        "transport: {weak_certificates: true}",
    ])
    func theseKeepConnectionsApart(setting: String) throws {
        let text = "hosts: {a.test: {\(setting)}}"
        let connection = try load(text)["a.test"].connection
        #expect(try connection != load()["a.test"].connection)
        #expect(try Set([connection, load("\n" + text)["a.test"].connection]).count == 1)
    }

    @Test(arguments: ["ports: [443]", "private: true", "strict: false", "pins: none", "via: none"])
    func theseLeaveConnectionsShared(setting: String) throws {
        let stated = try load("hosts: {a.test: {\(setting)}}")["a.test"].connection
        #expect(try Set([stated, load()["a.test"].connection]).count == 1)
    }
}
