import Arguments
import KeyAgent
import Keychain
import Support

extension Option {
    static let replace = Option("replace", nil, "Overwrite items that are here already with other values")
}

extension Command {
    static let keychainExport = withKeychain(
        "keychain export",
        summary: "Write the items that may leave, under a passphrase or for another gateway",
        operands: ["[FILE]"],
        options: [.recipient, .filePassphrase],
        example: "pingate keychain export items.sealed --password-file pw"
    ) { invocation in
        let output = invocation.operands.first
        try invocation.refuseTerminal(as: output)
        let archive: Archive = try invocation.keychain().ask(.exportItems)
        try Streams.writing(output) {
            try SealedFile.seal(archive.items, wrapping: invocation.wrapForOthers, to: $0)
        }
        if !invocation.has(.json) {
            for omission in archive.omissions { Terminal.note("left out: \(omission)") }
        }
        // A report would be mixed into an export that went to standard output.
        if Streams.isStandard(output) { return }
        invocation.report(
            "exported \(archive.items.count) item(s)",
            ["exported": archive.items.map(\.attributes.name), "left_out": archive.omissions])
    }

    static let keychainImport = withKeychain(
        "keychain import", summary: "Add the items of an export, all or none", operands: ["[FILE]"],
        options: [.filePassphrase, .replace],
        example: "pingate keychain import items.sealed --password-file pw"
    ) { invocation in
        let keychain = try invocation.keychain()
        let items = try Streams.reading(invocation.operands.first) { read in
            try SealedFile.items(unwrapping: { try invocation.unwrap($0) { keychain } }, from: read)
        }
        try keychain.perform(.importItems(items, replacing: invocation.has(.replace)))
        let lines = items.map { "imported \($0.attributes.itemClass) \($0.attributes.name.printable)" }
        invocation.report(
            lines.isEmpty ? "the export is empty" : lines.joined(separator: "\n"),
            ["imported": items.map(\.attributes.name)])
    }
}
