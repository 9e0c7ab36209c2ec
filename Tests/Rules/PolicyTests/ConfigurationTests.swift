import Addresses
import Foundation
import PKI
import Support
import TestSupport
import Testing

@testable import Policy

@Suite struct ConfigurationTests {
    @Test func everyKeyIsOptional() throws {
        let configuration = try load("# nothing yet\n")
        #expect(configuration.listeners.map(\.address.description) == ["127.0.0.1:3128"])
        #expect(configuration.admin == nil)
        #expect(configuration.workers == nil)
        #expect(configuration.callers.isEmpty)
        #expect(configuration.state == "state")
        #expect(configuration.probeInterval == .hours(1))
        #expect(configuration.isBlank)
        let rule = try configuration["a.test"]
        #expect(rule.action == .allow)
        #expect(rule.transport == TransportPolicy())
        #expect(rule.place == nil)
    }

    @Test func theStarterRestatesTheBuiltInValues() throws {
        let starter = try load(Configuration.starterText)
        let blank = try load()
        #expect(starter.warnings.isEmpty)
        #expect(!starter.isBlank)
        for setting in Setting.allCases {
            #expect(try starter["a.test"].json(of: setting).text == blank["a.test"].json(of: setting).text)
        }
    }

    @Test func readsEverySection() throws {
        let configuration = try load(
            """
            listen: [{proxy: "[::1]:8080"}, {proxy: 0.0.0.0:8081}]
            admin: localhost:9128
            workers: 3.0
            state: /var/lib/pingate
            probe_interval: off
            dns: {servers: [10.0.0.2, "[fd00::2]:5353"], hosts_file: ./hosts}
            limits: {header_count: 50, stream_timeout: 2h}
            keychain: {key_file: secrets/key, idle_lock: 5m, access_groups: {pay: [ann, 1001]}}
            callers: {all: {networks: 10.0.0.0/8}, batch: {networks: [10.1.0.0/16, "fd00::/8"]}}
            """, files: ["hosts": "10.0.0.9 a.test"])
        #expect(configuration.listeners.map(\.address.description) == ["[::1]:8080", "0.0.0.0:8081"])
        #expect(configuration.admin?.description == "127.0.0.1:9128")
        #expect(configuration.workers == 3)
        #expect(configuration.state == "/var/lib/pingate")
        #expect(configuration.probeInterval == nil)
        #expect(configuration.dns.servers.map(\.description) == ["10.0.0.2:53", "[fd00::2]:5353"])
        #expect(configuration.hostsFileContents == Array("10.0.0.9 a.test".utf8))
        #expect(configuration.limits.headerCount == 50)
        #expect(configuration.limits.streamTimeout == .hours(2))
        #expect(configuration.keychain.keyFile == "secrets/key")
        #expect(configuration.keychain.idleLock == .minutes(5))
        #expect(configuration.keychain.accessGroups == ["pay": ["ann", "1001"]])
        let callers = ["10.1.2.3", "::ffff:10.2.0.1", "fd00::1", "11.0.0.1"].map {
            IPAddress($0).flatMap { configuration.callers.caller(at: $0) }?.text
        }
        #expect(callers == ["batch", "all", "batch", nil])
    }

    @Test(arguments: [
        ("hots: {}", "pingate.yaml:1: \"hots\"", "did you mean \"hosts\""),
        ("hosts:\n  a.test:\n    identty: x", "pingate.yaml:3", "did you mean \"identity\""),
        ("hosts:\n  a.test:\n    min_tls: 1.3", "pingate.yaml:3", "under `transport`"),
        ("hosts:\n  a.test: {transport: {min-tls: 1.3}}", "pingate.yaml:2", "\"min_tls\""),
        ("hosts:\n  *.a.test: {}", "pingate.yaml:2", "in quotes"),
        ("hosts:\n\ta.test: {}", "pingate.yaml:2", "not tabs"),
        ("hosts:\n  a.test: {}\n  a.test: {}", "pingate.yaml:3", "repeated"),
        ("hosts:\n  a.test: {}\n  A.Test.: {}", "pingate.yaml:3", "repeated"),
        ("hosts:\n  a.test:\n", "pingate.yaml:2", "no settings"),
        ("hosts: {'https://a.test/': {}}", "not a host pattern", "scheme"),
        ("hosts: {'*': {}}", "not a host pattern", "`defaults`"),
        ("hosts: {'a.*.test': {}}", "not a host pattern", "*.NAME"),
        ("hosts: {a.test: {ports: [70000]}}", "1 to 65535", "70000"),
        ("hosts: {a.test: {ports: []}}", "an empty list", "`any`"),
        ("hosts: {a.test: {callers: [nobody]}}", "no caller is named", "nobody"),
        ("hosts: {a.test: {anchors: gone.pem}}", "gone.pem does not exist", "relative"),
        ("hosts: {a.test: {action: alow}}", "allow or report or deny", "did you mean"),
        ("hosts: {a.test: {transport: {transparency: true}}}", "list of logs", "transparency_logs"),
        ("listen: [{proxy: 0.0.0.0:3128}]", "beyond loopback", "`callers`"),
        ("listen: [3128, 3128]", "already has", "another port"),
        ("callers: {}", "names no caller", "remove"),
        ("callers: {a: {networks: 10.0.0.0/8}, b: {networks: 10.0.0.0/8}}", "already belongs", "\"a\""),
        ("limits: {idle_timeout: 30}", "length of time", "30s"),
        ("keychain: {token: 'pkcs11:token=a?pin-value=1234'}", "without a PIN", "pin_file"),
        ("workers: 1\n---\nworkers: 2", "pingate.yaml:3", "second YAML document"),
        ("hosts: !include more.yaml", "!include", "value itself"),
        ("```yaml\nworkers: 1\n```", "pingate.yaml:1", "remove the ```"),
        ("// ours\n{\"workers\": 1}", "not valid YAML", "start with #"),
        ("%TAG !a! tag:a\n---\nworkers: 1", "%TAG", "remove"),
        ("pin_files: [gone]", "gone does not exist", "pingate.yaml:1"),
    ])
    func explainsAMistake(yaml: String, first: String, second: String) {
        expectError(outcome(yaml), first, second)
    }

    @Test(arguments: [
        ("database: {password_file: p}", "has no `url`"),
        ("database: {url: \"mysql://db/pingate\"}", "not a PostgreSQL URL"),
        ("database: {url: \"postgres://me:hunter2@db/pingate\"}", "holds a password"),
        ("database: {url: \"postgres://db/pingate?password=hunter2\"}", "holds a password"),
    ])
    func explainsAMistakeInTheDatabase(yaml: String, words: String) {
        expectError(outcome(yaml), words)
        #expect(!"\(outcome(yaml).errors)".contains("hunter2"))
    }

    @Test func collectsEveryError() {
        let errors = outcome("wrkers: 1\nhosts:\n  a.test: {action: x}\n  b.test: {mode: y}").errors
        #expect(errors.map(\.place?.line) == [1, 3, 4])
    }

    @Test func followsAliasesAndMergeKeys() throws {
        let configuration = try load(
            "hosts:\n  a.test: &bank {identity: one, upgrade: true}\n  b.test: {<<: *bank, identity: two}")
        #expect(try configuration["b.test"].upgrades)
        #expect(try configuration["b.test"].identity(for: nil) == "two")
        #expect(configuration.identityNames == ["one", "two"])
    }

    @Test func refusesDocumentsPastItsLimits() {
        let levels = (1...12).map {
            "l\($0): &l\($0) [\(Array(repeating: "*l\($0 - 1)", count: 9).joined(separator: ","))]"
        }
        expectError(outcome((["l0: &l0 x"] + levels).joined(separator: "\n")), "limit of 4000000 values")
        expectError(outcome("hosts: " + String(repeating: "[", count: 100_000)), "limit of 32 levels")
        let long =
            "a: &a \(String(repeating: "x", count: 1 << 20))\nb: [\(String(repeating: "*a,", count: 300))]"
        expectError(outcome(long), "limit of 4000000 values")
        expectError(outcome("a: &a [*a]"), "refers to nothing")
    }

    @Test func readsAFileHoweverItWasSaved() throws {
        let yaml = "hosts:\n  BÜCHER.example:\n    pins: {ca: \(pin(1))}\n"
        let json =
            "{\n\t\"hosts\": {\"bücher.example\": {\"pins\": {\"ca\": [\"\(pin(1))\"], \"expires\": null}}}\n}"
        let saved: [Data?] = [
            ("\u{FEFF}" + yaml.replacing("\n", with: "\r\n")).data(using: .utf8), yaml.data(using: .utf16),
            yaml.data(using: .utf16BigEndian), yaml.data(using: .isoLatin1), json.data(using: .utf8),
            yaml.replacing(" ", with: "\u{A0}").data(using: .utf8),
            yaml.replacing("\(pin(1))", with: "“\(pin(1))”").data(using: .utf8),
        ]
        for data in saved {
            let configuration = try outcome(bytes: ["pins/a": Array(try #require(data))]).get()
            #expect(try configuration["xn--bcher-kva.example"].pins?.ca == [pin(1)])
        }
    }

    @Test func aPinFileHoldsLessAuthority() {
        for setting in [
            "action: allow", "identity: x", "connect_to: a:1", "private: true", "mode: passthrough",
        ] {
            expectError(
                outcome(files: ["pins/a": "hosts: {a.test: {\(setting)}}"]), "pins/a:1", "may not set")
        }
        expectError(outcome(files: ["pins/a": "defaults: {}"]), "not a key of a pin file")
    }

    @Test(arguments: ["", "# Bank pins\n", "hosts:\n"])
    func anEmptyPinFileIsAnError(text: String) {
        expectError(outcome(files: ["pins/a": text]), "pins/a", "empty")
    }

    @Test func aSecretAmongThePinFilesIsNotRepeated() {
        let loaded = outcome(files: ["pins/token": "swordfish\n"])
        expectError(loaded, "pins/token:1", "plain text")
        #expect(!loaded.errors.contains { $0.fullText.contains("swordfish") })
    }

    @Test func onlyAnEmptyListTurnsThePinFilesOff() throws {
        let file = "hosts: {a.test: {pins: \(pin(1))}}"
        #expect(try load(pinFile: file, beside: "pin_files:\n#  - more")["a.test"].pins != nil)
        #expect(try load(pinFile: file, beside: "pin_files: []")["a.test"].pins == nil)
    }
}
