import Foundation
import PKI
import Support
import TestSupport
import Testing

@testable import Policy

private let folder = Project.shared.resolving("pin-files")

@Suite(.needs(.publicData))
struct PublicPinFileTests {
    struct Probe: Decodable {
        let host: String
        let pins: [String: [String]]
        let pinsExpire: String?
        let enforce: Bool
        let cleartext: Bool
        let minTls: String
        let forwardSecrecy: Bool
    }

    /// Nil where the platform refuses the file.
    struct Expected: Decodable {
        let probes: [Probe]?

        init(from decoder: any Decoder) throws {
            let isError = (try? [String: String](from: decoder))?["error"] != nil
            probes = isError ? nil : try [Probe](from: decoder)
        }
    }

    func expectations() throws -> [String: Expected] {
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        return try decoder.decode(
            [String: Expected].self, from: Data(folder.resolving("expected.json").read(limit: 1 << 20)))
    }

    func check(_ bytes: [UInt8], named name: String, against expected: Expected) throws {
        let outcome = outcome(bytes: ["pins/file": bytes])
        guard let probes = expected.probes else { return expectError(outcome, "pins/file:") }
        let configuration = try outcome.get()
        for probe in probes {
            let rule = try configuration[probe.host]
            let comment = Comment("\(name): \(probe.host)")
            for position in PinPosition.allCases {
                let wanted = probe.pins[position.rawValue]?.compactMap { Pin(canonical: "sha256/\($0)") }
                #expect(Set(rule.pins?[position] ?? []) == wanted.map(Set.init), comment)
            }
            #expect(rule.pins?.expires?.description == probe.pinsExpire, comment)
            #expect(rule.pins?.enforce ?? true == probe.enforce, comment)
            #expect(rule.transport.allowsCleartext == probe.cleartext, comment)
            #expect(rule.transport.minimumVersion.description == probe.minTls, comment)
            #expect(rule.transport.requiresForwardSecrecy == probe.forwardSecrecy, comment)
        }
    }

    @Test func everyFileGivesItsExpectedResult() throws {
        let all = try expectations()
        #expect(all.count >= 25)
        for (name, expected) in all {
            try check(folder.resolving(name).read(limit: 1 << 20), named: name, against: expected)
        }
    }

    @Test func soDoesEachPropertyListInBinaryForm() throws {
        let scratch = try Scratch()
        let lists = try expectations().filter { $0.key.hasSuffix(".plist") }
        let convert = """
            import plistlib, sys
            for number, path in enumerate(sys.argv[1:]):
                plistlib.dump(plistlib.load(open(path, 'rb')), open(str(number), 'wb'), fmt=plistlib.FMT_BINARY)
            """
        let converted = try scratch.run(
            ["python3", "-c", convert] + lists.map { folder.resolving($0.key).text })
        try #require(converted.status == 0, "\(converted)")
        for (number, (name, expected)) in lists.enumerated() {
            try check(scratch["\(number)"].read(limit: 1 << 20), named: name, against: expected)
        }
    }
}
