import Arguments
import Installation
import Keychain
import Support

extension Command {
    static let backup = withKeychain(
        "backup",
        summary: "Seal the keychain, CA, journal and configuration in one file, while the gateway runs",
        operands: ["FILE"], options: [.filePassphrase],
        example: "pingate backup gateway.backup --password-file pw"
    ) { invocation in
        let output = invocation.operands[0]
        try invocation.refuseTerminal(as: output)
        let site = try invocation.site()
        let backup = Backup(of: site, keychain: try site.service())
        let manifest = try Streams.writing(output) {
            try backup.seal(wrapping: invocation.wrapForOthers, to: $0)
        }
        // A report would be mixed into a backup that went to standard output.
        if !Streams.isStandard(output) {
            invocation.report("\(output) has \(manifest.summary)", manifest.json)
        }
        if !invocation.has(.json) || Streams.isStandard(output) { manifest.noteOmissions() }
    }

    static let restore = withKeychain(
        "restore", summary: "Become the gateway that a backup was made of; it overwrites nothing",
        operands: ["FILE", "[DIR]"], options: [.filePassphrase],
        example: "pingate restore gateway.backup /etc/pingate --password-file pw"
    ) { invocation in
        let folder = invocation.operands.dropFirst().first
        var restore = Restore(
            config: folder.map { FilePath($0).resolving("pingate.yaml") } ?? invocation.configFile)
        let outcome = try Streams.reading(invocation.operands[0]) { read in
            try restore.run(unwrapping: { try invocation.unwrap($0, with: invocation.keychain) }, from: read)
        }
        let manifest = outcome.manifest
        guard !invocation.has(.json) else {
            return Terminal.print(json: [
                "backup": manifest.json, "created": outcome.created,
                "kept_configuration": outcome.keptConfiguration, "keychain_opened": outcome.hasOpenedKeychain,
            ])
        }
        for file in outcome.created { Terminal.print("created \(file)") }
        Terminal.print("restored \(manifest.summary), as of \(manifest.created) on \(manifest.machine)")
        manifest.noteOmissions()
        if outcome.keptConfiguration {
            Terminal.note(
                "Kept \(outcome.site.config), and so left out the backup's configuration and its files.")
        }
        Terminal.note("Next: \(try outcome.nextStep()).")
    }
}

extension BackupManifest {
    fileprivate var summary: String {
        let items = keychain.itemCount.counting("keychain item")
        return "\(items) (the CA is one) and \(hasJournal ? "the" : "no") journal"
    }

    fileprivate var json: JSON {
        [
            "time": created, "machine": machine, "items": keychain.itemCount, "journal": hasJournal,
            "left_out": omissions,
        ]
    }

    fileprivate func noteOmissions() {
        for omission in omissions { Terminal.note("not in the backup: \(omission)") }
    }
}

extension Restore.Outcome {
    fileprivate func nextStep() throws -> String {
        let start = "run `pingate serve --config \(site.config)`"
        if hasOpenedKeychain { return start }
        return switch try manifest.keychain.unlockKind() {
        case .keyFile: "put the keychain's key file at \(site.keyFile), then \(start)"
        case .passphrase: "\(start), with the keychain's passphrase"
        case .token: "attach the token that opens the keychain, then \(start)"
        }
    }
}
