import Arguments
import KeyAgent
import Keychain
import Support

extension Option {
    fileprivate static let service = Option(
        "service", "NAME", "The service of the new passwords (default: from the file's name)")
    fileprivate static let only = Option(
        "only", "NAME", "Take only this value; repeatable", isRepeatable: true)
    fileprivate static let dryRun = Option("dry-run", nil, "Only list what would be stored")
    fileprivate static let removeOriginals = Option(
        "remove", nil, "Remove the originals, once each has been read back")
}

extension Command {
    static let keychainMigrate = withKeychain(
        "keychain migrate",
        summary: "Take secrets out of .env, JSON and plist files and folders of PEM files",
        operands: ["PATH…"],
        options: [
            .service, .only, .dryRun, .removeOriginals, .replace, .passwordFile, .keyPasswordFile,
            .protection, .group, .exportable,
        ],
        example: "pingate keychain migrate .env --service billing --remove"
    ) { invocation in
        let keychain = try invocation.keychain()
        var migration = Migration(
            service: invocation.value(of: .service), only: Set(invocation.values(of: .only)),
            group: try invocation.value(of: .group)
                ?? keychain.ask(.status).defaultGroup,
            protection: try invocation.protection() ?? .afterFirstUnlock,
            keysAreExportable: invocation.has(.exportable))
        let passwords = invocation.filePasswords()
        for path in invocation.operands { try migration.add(FilePath(path), passwords: passwords) }
        try migration.check(against: keychain, replacing: invocation.has(.replace))
        let isDry = invocation.has(.dryRun)
        let isRemoving = invocation.has(.removeOriginals)
        if !isDry { try migration.store(in: keychain) }
        let removal = isRemoving && !isDry ? migration.removeOriginals() : nil

        for warning in migration.warnings + (removal?.warnings ?? []) { Terminal.warning(warning) }
        let lines =
            migration.names.map { "\(isDry ? "would store" : "stored") \($0.printable)" }
            + (removal?.cleared ?? []).map { "removed from \($0.text.printable)" }
        invocation.report(
            lines.joined(separator: "\n"),
            ["stored": migration.names, "dry_run": isDry, "removed_from": removal?.cleared ?? []])
        if !isRemoving {
            Terminal.note("The originals are untouched; run this again with --remove to delete them.")
        }
    }
}
