import Addresses
import Foundation
import PKI
import Support
import TestSupport
import Testing

@testable import Policy

/// A pin that is no key's, told apart by its number.
func pin(_ number: Int) -> Pin { Pin(subjectPublicKeyInfo: Array("key \(number)".utf8)) }
func base64(_ number: Int) -> String { pin(number).digest.base64 }

/// Loads files that exist only in memory. A path with slashes makes its folders.
func outcome(_ yaml: String = "", files: [String: String] = [:], bytes: [String: [UInt8]] = [:])
    -> LoadOutcome
{
    var snapshot = SourceSnapshot()
    let contents = files.mapValues { Array($0.utf8) }.merging(bytes) { $1 }
    for (name, data) in contents.merging(
        ["pingate.yaml": Array(yaml.utf8)], uniquingKeysWith: { first, _ in first })
    {
        snapshot.items[name] = .file(Data(data), heldPrivateKey: false)
    }
    for (folder, names) in Dictionary(grouping: contents.keys.map { FilePath($0) }, by: \.folder) {
        snapshot.items[folder.text] = .folder(names.map(\.name).sorted())
    }
    return ConfigurationReader(file: "pingate.yaml", reader: SourceReader(replaying: snapshot)).read()
}

func load(_ yaml: String = "", files: [String: String] = [:]) throws -> Configuration {
    try outcome(yaml, files: files).get()
}

/// Loads one pin file, of any format.
func load(pinFile: String, beside yaml: String = "") throws -> Configuration {
    try load(yaml, files: ["pins/file": pinFile])
}

extension Configuration {
    subscript(endpoint: String) -> Rule {
        get throws { rules.rule(for: try Endpoint(parsing: endpoint, defaultPort: 443)) }
    }

    func warns(_ words: String) -> Bool { warnings.contains { $0.fullText.contains(words) } }
}

extension Problem {
    var fullText: String { "\(self) (\(hint ?? "no hint"))" }
}

/// Checks that loading fails, that the error says all of `words`, and that it has a place and a fix.
func expectError(
    _ outcome: LoadOutcome, _ words: String..., sourceLocation: SourceLocation = #_sourceLocation
) {
    #expect(outcome.configuration == nil, sourceLocation: sourceLocation)
    let found = outcome.errors.first { error in words.allSatisfy(error.fullText.contains) }
    #expect(
        found?.place != nil, "wanted \(words) in \(outcome.errors.map(\.fullText))",
        sourceLocation: sourceLocation)
    #expect(
        found?.hint != nil, "wanted \(words) in \(outcome.errors.map(\.fullText))",
        sourceLocation: sourceLocation)
}

/// An XML property list, from dictionaries, arrays, strings and Booleans.
func plist(_ root: [String: Any]) -> String {
    func xml(_ value: Any) -> String {
        switch value {
        case let flag as Bool: "<\(flag)/>"
        case let items as [Any]: "<array>\(items.map(xml).joined())</array>"
        case let members as [String: Any]:
            "<dict>\n" + members.sorted { $0.key < $1.key }.map { "<key>\($0)</key>\(xml($1))\n" }.joined()
                + "</dict>"
        default: "<string>\(value)</string>"
        }
    }
    return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\(xml(root))</plist>"
}

func android(_ body: String) -> String { "<network-security-config>\n\(body)\n</network-security-config>" }

func pinSet(_ numbers: Int..., attributes: String = "") -> String {
    "<pin-set \(attributes)>" + numbers.map { "<pin digest=\"SHA-256\">\(base64($0))</pin>" }.joined()
        + "</pin-set>"
}
