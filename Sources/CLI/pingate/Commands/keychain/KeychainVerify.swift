import Arguments
import KeyAgent
import Keychain
import Support

extension Option {
    fileprivate static let discard = Option(
        "discard-damaged", nil, "Delete the rows that are damaged, for good")
}

extension Command {
    static let keychainVerify = withKeychain(
        "keychain verify", summary: "Check every row of the keychain", options: [.discard],
        example: "pingate keychain verify"
    ) { invocation in
        let report: Verification = try invocation.keychain().ask(
            .verify(discardingDamaged: invocation.has(.discard)))
        let intact = report.opened + report.sealed
        guard report.faults.isEmpty || invocation.has(.discard) else {
            let examples = report.faults.prefix(20).joined(separator: "; ")
            throw KeychainError(
                .damaged, "\(report.faults.count) damaged, \(intact) intact: \(examples)",
                hint: "restore the keychain from a backup, or give those rows up with --discard-damaged")
        }
        let unopened =
            report.sealed == 0
            ? "" : "; \(report.sealed) need a key that is not at hand, and were checked unopened"
        let lines = report.faults.map { "discarded: \($0)" } + ["\(intact) items are intact\(unopened)"]
        invocation.report(
            lines.joined(separator: "\n"),
            ["intact": intact, "unopened": report.sealed, "discarded": report.faults])
    }
}
