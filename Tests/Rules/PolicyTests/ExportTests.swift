import PinLifecycle
import Support
import TestSupport
import Testing
import Trust

@testable import Policy

/// Random rules over a few names, so that patterns overlap in every way.
private struct RandomRules {
    static let names = ["a.test", "x.a.test", "y.x.a.test", "b.test"]
    static let probes =
        (names.flatMap { [$0, "n.\($0)", "m.n.\($0)"] } + [
            "c.test", "10.1.0.1", "10.1.0.2", "10.2.0.1", "11.0.0.1",
        ])
        .flatMap { ["\($0):443", "\($0):8443"] }

    var generator: SeededGenerator

    mutating func pick<Value>(_ values: Value...) -> Value {
        values[Int.random(in: values.indices, using: &generator)]
    }

    mutating func pins() -> String { pick("[\(pin(1)), \(pin(2))]", "[\(pin(3)), \(pin(4))]", "\(pin(5))") }

    mutating func native() -> String {
        let patterns =
            Self.names.flatMap { [$0, "*.\($0)", "**.\($0)"] } + ["10.0.0.0/8", "10.1.0.0/16", "10.1.0.1"]
        let entries = patterns.shuffled(using: &generator).prefix(pick(1, 1, 2, 3, 5)).map { pattern in
            let lists = pick(
                "any: \(pins())", "any: \(pins())", "ca: \(pins())", "leaf: \(pins()), ca: \(pins())")
            let set = "pins: {\(lists)\(pick("", "", ", expires: 2099-01-02", ", enforce: false"))}"
            let transport = pick(
                "cleartext: true", "cleartext: false", "min_tls: 1.3", "forward_secrecy: false")
            let settings = pick(
                set, set, set, "pins: none", "transport: {\(transport)}", "\(set), revocation: hard")
            return "'\(pattern)\(pick("", "", "", "", ":8443"))': {\(settings)}"
        }
        return "hosts: {\(entries.joined(separator: ", "))}"
    }

    mutating func androidFile() -> String {
        let configs = Self.names.shuffled(using: &generator).prefix(pick(1, 2, 4)).map { name in
            "<domain-config \(pick("", "cleartextTrafficPermitted='true'"))>"
                + "<domain includeSubdomains='\(pick(true, false))'>\(name)</domain>"
                + pick("", pinSet(1, 2), pinSet(3, 4, attributes: "expiration='2099-01-02'"))
                + "</domain-config>"
        }
        return android(configs.joined())
    }
}

@Suite struct ExportTests {
    func export(_ configuration: Configuration, as format: PinExport.Format) throws -> PinExport {
        try PinExport(configuration.rules, as: format, at: .now)
    }

    func differences(_ original: Configuration, _ export: PinExport) throws -> [String] {
        let imported = try load(pinFile: export.text)
        return try RandomRules.probes.filter { probe in
            let before = try original[probe]
            let after = try imported[probe]
            return before.pins?.sorted != after.pins?.sorted || before.transport != after.transport
                || before[RuleKeys.revocation] != after[RuleKeys.revocation]
        }
    }

    @Test func nativeKeepsTheMeaningOfAnyMixOfFiles() throws {
        var random = RandomRules(generator: SeededGenerator(seed: 1))
        var loaded = 0
        for _ in 0..<150 {
            let files = ["pins/a": random.native(), "pins/b": random.androidFile()]
            guard let original = outcome(files: files).configuration else { continue }
            loaded += 1
            let export = try export(original, as: .native)
            #expect(try differences(original, export).isEmpty, "\(files)\n\(export.text)")
            #expect(export.losses.isEmpty, "\(files)\n\(export.text)")
        }
        #expect(loaded > 100)
    }

    @Test(arguments: [PinExport.Format.plist, .android])
    func aPlatformFormatKeepsTheMeaningOrSaysItDoesNot(format: PinExport.Format) throws {
        var random = RandomRules(generator: SeededGenerator(seed: 2))
        var exact = 0
        for _ in 0..<150 {
            let file = random.native()
            let original = try load(pinFile: file)
            let export = try export(original, as: format)
            #expect(
                try differences(original, export).isEmpty == export.losses.isEmpty,
                "\(file)\n\(export.losses)")
            if export.losses.isEmpty { exact += 1 }
        }
        #expect(exact > 10)
    }

    @Test func androidLosesNothingOfAnAndroidFile() throws {
        var random = RandomRules(generator: SeededGenerator(seed: 3))
        for _ in 0..<100 {
            let file = random.androidFile()
            let original = try load(pinFile: file)
            let export = try export(original, as: .android)
            #expect(try differences(original, export).isEmpty, "\(file)\n\(export.text)")
            #expect(export.losses.isEmpty, "\(file)\n\(export.text)")
        }
    }

    @Test func plistUsesTheSystemsPinsWhereItCan() throws {
        let rules = "hosts: {a.test: &a {pins: {leaf: \(pin(1)), ca: \(pin(2))}}, '*.a.test': *a}"
        let export = try export(load(rules), as: .plist)
        #expect(export.losses.isEmpty)
        #expect(export.text.contains("NSPinnedLeafIdentities"))
        #expect(!export.text.contains("TSK"))
    }

    @Test func snippetsSayWhatTheyLose() throws {
        let configuration = try load(
            """
            hosts:
              '*.a.test': {pins: \(pin(1))}
              x.a.test: {pins: {leaf: [\(pin(2)), \(pin(3))]}}
              b.test: {pins: {ca: \(pin(4))}}
              c.test: {pins: {any: \(pin(5)), enforce: false}}
            """)
        func says(_ export: PinExport, _ words: String) -> Bool {
            export.losses.contains { $0.description.contains(words) }
        }

        let okHTTP = try export(configuration, as: .okhttp)
        #expect(okHTTP.text.contains(".add(\"*.a.test\", \"\(pin(1))\")"))
        #expect(!okHTTP.text.contains("c.test"))
        #expect(says(okHTTP, "x.a.test: it also accepts"))
        #expect(says(okHTTP, "b.test: its `ca` pins become `any`"))
        #expect(says(okHTTP, "pingate.yaml:5: okhttp cannot express the rule for c.test"))

        let curl = try export(configuration, as: .curl)
        #expect(
            curl.text.contains(
                "curl --pinnedpubkey 'sha256//\(base64(2));sha256//\(base64(3))' 'https://x.a.test/'"))
        #expect(!curl.text.contains("b.test"))
        #expect(says(curl, "b.test: its `ca` pins are left out"))
        #expect(!says(curl, "x.a.test"))
    }
}
