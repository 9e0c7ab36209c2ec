import Foundation
import Support
import TestSupport
import Testing
import Trust

@testable import Policy

@Suite struct PropertyListTests {
    func ats(_ settings: [String: Any]) -> String { plist(["NSAppTransportSecurity": settings]) }
    func identities(_ numbers: Int...) -> [Any] { numbers.map { ["SPKI-SHA256-BASE64": base64($0)] } }

    func trustKit(_ numbers: Int..., with more: [String: Any] = [:]) -> [String: Any] {
        more.merging(["TSKPublicKeyHashes": numbers.map(base64)]) { $1 }
    }

    @Test func anEntryRestoresATSAndDefaultsOverruleTheGlobalSwitch() throws {
        let file = ats(["NSAllowsArbitraryLoads": true, "NSExceptionDomains": ["a.test": [String: Any]()]])
        let open = try load(pinFile: file)
        #expect(try open["b.test"].transport.allowsCleartext)
        #expect(try open["a.test"].transport == TransportPolicy())
        #expect(open.warns("for every host"))
        let overruled = try load(pinFile: file, beside: Configuration.starterText)
        #expect(try overruled["b.test"].transport == TransportPolicy())
        #expect(overruled.warns("overrules"))
    }

    @Test func silenceCancelsOnlyTheSameFilesWiderEntries() throws {
        let wide: [String: Any] = ["NSIncludesSubdomains": true, "NSExceptionAllowsInsecureHTTPLoads": true]
        let file = ats(["NSExceptionDomains": ["a.test": wide, "x.a.test": [String: Any]()]])
        let configuration = try load(pinFile: file, beside: "hosts: {'**.test': {transport: {min_tls: 1.3}}}")
        #expect(try configuration["x.a.test"].transport == TransportPolicy(minimumVersion: .tls13))
        #expect(try configuration["y.x.a.test"].transport.allowsCleartext)
    }

    @Test func warnsOfWhatIOSIgnores() throws {
        let allow: [String: Any] = ["NSExceptionAllowsInsecureHTTPLoads": true]
        let domains: [String: Any] = [
            "a.test:8080": allow, "*.a.test": allow, "A.test": allow, "a.test.": allow, "c.test": "text",
            "b.test": [
                "NSExceptionAllowsInsecureHTTPLoads": "YES", "NSExceptionMinimumTLSVersion": "1.0",
                "NSIncludeSubdomains": true, "NSRequiresCertificateTransparency": true,
            ],
        ]
        let configuration = try load(
            pinFile: plist([
                "NSAppTransportSecurity": ["NSExceptionDomains": domains, "NSIncludesSubdomains": true],
                "NSPinnedDomains": ["a.test": ["NSPinnedCAIdentities": identities(1)]],
            ]))
        let expected = [
            "a.test:8080", "wildcard", "lower case", "final dot", "<dict>", "not a Boolean",
            "exactly TLSv1.0",
            "did you mean NSIncludesSubdomains", "obsolete", "which dict",
            "belongs within NSAppTransportSecurity",
        ]
        #expect(expected.filter { !configuration.warns($0) }.isEmpty)
        #expect(configuration.warnings.count == expected.count)
        for host in ["a.test", "x.a.test", "b.test"] {
            #expect(try configuration[host].transport == TransportPolicy())
            #expect(try configuration[host].pins == nil)
        }
    }

    @Test func pinnedDomainsReachOneLabelAndAreUnited() throws {
        let domains: [String: Any] = [
            "A.test": ["NSIncludesSubdomains": true, "NSPinnedCAIdentities": identities(1)],
            "x.a.test": ["NSPinnedCAIdentities": identities(2), "NSPinnedLeafIdentities": identities(3)],
        ]
        let configuration = try load(pinFile: ats(["NSPinnedDomains": domains]))
        #expect(try configuration["a.test"].pins == PinSet(ca: [pin(1)]))
        #expect(try configuration["y.a.test"].pins == PinSet(ca: [pin(1)]))
        #expect(try configuration["x.a.test"].pins == PinSet(leaf: [pin(3)], ca: [pin(2), pin(1)]))
        #expect(try configuration["z.y.a.test"].pins == nil)
    }

    @Test func trustKitReachesAnyDepthAndExcludesOneHost() throws {
        let domains: [String: Any] = [
            "a.test": trustKit(
                1, 2, with: ["TSKIncludeSubdomains": true, "TSKExpirationDate": "2030-01-02"]),
            "x.a.test": [TrustKitReader.exclusionKey: true],
            "y.a.test": trustKit(3, with: ["TSKEnforcePinning": false]),
        ]
        let configuration = try load(pinFile: plist(["TSKPinnedDomains": domains]))
        #expect(try configuration["x.a.test"].pins == nil)
        #expect(
            try configuration["z.x.a.test"].pins
                == PinSet(any: [pin(1), pin(2)], expires: CalendarDay("2030-01-02")))
        #expect(try configuration["y.a.test"].pins == PinSet(any: [pin(3)], enforce: false))
    }

    @Test func bothKindsOfPinMustHoldWhereTheyOverlap() throws {
        let system: [String: Any] = [
            "a.test": ["NSIncludesSubdomains": true, "NSPinnedCAIdentities": identities(1)]
        ]
        let configuration = try load(
            pinFile: plist([
                "NSAppTransportSecurity": ["NSPinnedDomains": system],
                "TSKConfiguration": [
                    "TSKPinnedDomains": ["x.a.test": trustKit(2, 3, with: ["TSKIncludeSubdomains": true])]
                ],
            ]))
        #expect(try configuration["x.a.test"].pins == PinSet(ca: [pin(1)], any: [pin(2), pin(3)]))
        #expect(try configuration["y.x.a.test"].pins == PinSet(any: [pin(2), pin(3)]))
        #expect(try configuration["y.a.test"].pins == PinSet(ca: [pin(1)]))
    }

    @Test func refusesWhatCannotWork() {
        func pinned(_ value: Any) -> String {
            ats(["NSPinnedDomains": ["a.test": ["NSPinnedLeafIdentities": value]]])
        }
        func kit(_ name: String, _ domain: [String: Any]) -> String {
            plist(["TSKPinnedDomains": [name: domain]])
        }
        let cases = [
            (pinned([["SPKI-SHA256-BASE64": "abcd"]]), "3 bytes"),
            (pinned([base64(1)]), "no SPKI-SHA256-BASE64"),
            (pinned([Any]()), "no certificate can match"),
            (kit("a.test", trustKit(1, 1)), "two different pins"),
            (kit("a.test", ["TSKPublicKeyHashes": [" " + base64(1)]]), "white space"),
            (kit("co.uk", trustKit(1, 2, with: ["TSKIncludeSubdomains": true])), "public suffix"),
            (kit("a.test", [TrustKitReader.exclusionKey: true]), "no parent"),
            (kit("a.test", ["TSKExcludeSubdomainFromParentPolicy": true]), TrustKitReader.exclusionKey),
            ("<plist><dict><key>a</key></dict></plist>", "has no value"), ("<manifest/>", "not a pin file"),
            ("<!DOCTYPE plist [<!ENTITY a SYSTEM 'other'>]><plist>&a;</plist>", "entity"),
            (String(repeating: "<dict>", count: 10_000), "limit"),
        ]
        for (file, words) in cases { expectError(outcome(files: ["pins/a": file]), "pins/a:", words) }
    }

    @Test func aBinaryListThatContainsItselfIsRefused() {
        let trailer: [UInt8] = [0, 0, 0, 0, 0, 0, 1, 1] + [1, 0, 11].flatMap { [0, 0, 0, 0, 0, 0, 0, $0] }
        expectError(
            outcome(bytes: ["pins/a": Array("bplist00".utf8) + [0xA2, 0, 0, 8] + trailer]), "damaged")
    }

    @Test func damageNeverTrapsAndTruncationNeverUnpins() throws {
        let root = ["TSKPinnedDomains": ["a.test": trustKit(1, 2)]]
        let binary = try PropertyListSerialization.data(fromPropertyList: root, format: .binary, options: 0)
        var generator = SeededGenerator(seed: 4)
        for whole in [Array(binary), Array(plist(root).utf8)] {
            #expect(try outcome(bytes: ["pins/a": whole]).get()["a.test"].pins?.any == [pin(1), pin(2)])
            for length in whole.indices {
                #expect(outcome(bytes: ["pins/a": Array(whole[..<length])]).configuration == nil)
                var damaged = whole
                damaged[length] = .random(in: 0 ... .max, using: &generator)
                let result = outcome(bytes: ["pins/a": damaged])
                #expect(result.errors.isEmpty == (result.configuration != nil))
            }
        }
    }

    @Test(arguments: ["XML", "BINARY"]) func trustKitTakesANumberForABoolean(form: String) throws {
        let scratch = try Scratch()
        let write = """
            import plistlib
            entry = dict(TSKPublicKeyHashes=["\(base64(1))"], TSKIncludeSubdomains=1, TSKEnforcePinning=0)
            plistlib.dump({"TSKPinnedDomains": {"a.test": entry}}, open("file", "wb"), fmt=plistlib.FMT_\(form))
            """
        try scratch.run(["python3", "-c", write])
        let configuration = try outcome(bytes: ["pins/file": scratch["file"].read(limit: 4096)]).get()
        #expect(try configuration["x.a.test"].pins == PinSet(any: [pin(1)], enforce: false))
    }
}
