import Addresses
import FoundationEssentials
import PKI
import PinLifecycle
import Support

@testable import Policy

private let root = Identity.root(named: "new root")
private let oldRoot = Identity.root(named: "old root")
private let leaf = root.issue(
    "a.test", as: .server([fixtureEndpoint.host]), to: PrivateKey.derived(from: "server").publicKey,
    daysLeft: 30)
private let anchorFiles: [String: Data] = fixture {
    ["new.pem": Data(root.certificate.pem.utf8), "old.pem": Data(oldRoot.certificate.pem.utf8)]
}

extension Harness {
    /// Each input is edited as `pins accept` would edit it, as pingate.yaml and as a pin file.
    static let pinEdits = Harness(
        name: "pin-edits", seeds: configurations.map(\.latin1) + textPinFiles.dropFirst()
    ) { input in
        let naming = Data("{defaults: {anchors: [new.pem]}, pin_files: [input]}".utf8)
        return [
            editsKeepTheRest(of: ["pingate.yaml": Data(input)]),
            editsKeepTheRest(of: ["pingate.yaml": naming, "input": Data(input)]),
        ].contains(true)
    }

    private static var configurations: [String] {
        let pin = "sha256/\(seedPins[0])"
        return [
            "hosts:\n  a.test:  # bank\n    anchors: old.pem\n    pins:\n      ca:\n        - \(pin)\n    ports: [443]\n",
            "defaults:\r\n  anchors: [old.pem]\r\nhosts:\r\n  # other\r\n  b.test: &b {action: deny}\r\n  c.test: *b",
            "hosts:\n  '*.test': &a\n    anchors: [\n      old.pem,\n    ]\n    pins:\n    - >-\n      \(pin)\n  a.test: {<<: *a}\n",
            #"{"defaults": {"anchors": ["old.pem"]}, "hosts": {"a.test": {"pins": {"leaf": ["\#(pin)"]}}}}"#,
            "defaults: {anchors: [old.pem]}\nhosts:\n  a.test:\n    # note\n    action: allow\n",
        ]
    }
}

/// The editor may give up. What it does offer must load, lose no byte and no value, and match its own patch.
private func editsKeepTheRest(of files: [String: Data]) -> Bool {
    guard let configuration = loaded(files.merging(anchorFiles) { own, _ in own }),
        let remedy = try? ChainRemedy(
            for: [leaf, root.certificate], refusedAs: .untrustedRoot, at: fixtureEndpoint, earlier: [],
            under: configuration, at: fixtureTime)
    else { return false }
    var sources = configuration.sources
    for edit in remedy.edits {
        sources.set(edit.new, for: edit.file)
        let old = edit.old ?? []
        precondition(isSubsequence(old, of: edit.new, by: ==))
        let (before, after) = sides(ofWholePatch: edit.patch(in: ".", context: 10_000))
        precondition(before == old)
        precondition(after == edit.new)
        if !remedy.touchesForeignFile,
            let tree = try? YAMLReader.document(String(savedText: old), from: edit.file), tree.isMap
        {
            let edited = try? YAMLReader.document(String(savedText: edit.new), from: edit.file)
            precondition(edited.map { isKept(tree, in: $0) } == true)
        }
    }
    precondition((try? Configuration.load(configuration.file, from: sources)) != nil)
    return !remedy.edits.isEmpty
}

private func isSubsequence<Item>(_ part: [Item], of whole: [Item], by fits: (Item, Item) -> Bool) -> Bool {
    var rest = whole[...]
    return part.allSatisfy { item in
        rest = rest.drop { !fits(item, $0) }
        return rest.popFirst() != nil
    }
}

/// Whether every value is still there, and any new key is one that leads to the host's pins or anchors.
private func isKept(_ old: Node, in new: Node) -> Bool {
    switch (old.content, new.content) {
    case (.null, _): return true
    case (.text(let before), .text(let after)): return before == after
    case (.text, .list(let items)), (.list, .list(let items)):
        return isSubsequence(old.items, of: items) { isKept($0, in: $1) }
    case (.map(let before), .map(let after)):
        let added = Set(after.map(\.key)).subtracting(before.map(\.key))
        return added.isSubset(of: ["hosts", "a.test", "a.test:443", "anchors", "pins"])
            && before.allSatisfy { field in
                after.contains { $0.key == field.key && isKept(field.value, in: $0.value) }
            }
    default: return false
    }
}

/// The two files that a patch describes, if its one hunk has every line.
private func sides(ofWholePatch patch: [UInt8]) -> (before: [UInt8], after: [UInt8]) {
    let newline = UInt8(ascii: "\n")
    let headerLines = 3
    let lines = Array(patch.split(separator: newline).dropFirst(headerLines))
    var before: [UInt8] = []
    var after: [UInt8] = []
    for (index, line) in lines.enumerated() where line.first != UInt8(ascii: "\\") {
        let lacksEnding = lines.dropFirst(index + 1).first?.first == UInt8(ascii: "\\")
        let text = Array(line.dropFirst()) + (lacksEnding ? [] : [newline])
        if line.first != UInt8(ascii: "+") { before += text }
        if line.first != UInt8(ascii: "-") { after += text }
    }
    return (before, after)
}
