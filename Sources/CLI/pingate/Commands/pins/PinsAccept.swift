import Addresses
import Arguments
import Inspection
import Installation
import Journal
import PKI
import PinLifecycle
import Policy
import Support

extension Option {
    fileprivate static let yes = Option("yes", nil, "Make the edit without asking")
    fileprivate static let patch = Option("patch", nil, "Print the edit for `git apply`, and change nothing")
    fileprivate static let root = Option(
        "root", "FILE", "The root that the chain must lead to, and any issuer that the host did not send")
}

extension Command {
    static let pinsAccept = Command(
        "pins accept", summary: "Show the edit that lets a refused chain pass, and make it once confirmed",
        operands: ["VIOLATION_ID"], options: [.yes, .patch, .root],
        example: "pingate pins accept 01a4f0c2d9e37be19c5a40d6f218"
    ) { invocation in
        let id = try ViolationID(typed: invocation.operands[0])
        let configuration = try Configuration.load(invocation.configFile)
        let supplied = try invocation.file(.root).map { try Certificate.all(inFile: $0) } ?? []
        guard let journal = try invocation.journal(withChains: true).location.existing(),
            let record = try journal.record(id)
        else {
            Terminal.error(id.notFound)
            return .no
        }
        let acceptance: ChainAcceptance
        do throws(Problem) {
            acceptance = try ChainAcceptance(of: record, adding: supplied, in: journal, under: configuration)
        } catch {
            Terminal.error(error)
            return .no
        }
        return try acceptance.carryOut(asPatch: invocation.has(.patch), isConfirmed: invocation.has(.yes))
    }
}

/// One run of `pins accept`.
private struct ChainAcceptance {
    private let record: ViolationRecord
    private let endpoint: Endpoint
    private let remedy: ChainRemedy
    private let configuration: Configuration

    init(
        of record: ViolationRecord, adding supplied: [Certificate], in journal: any JournalStore,
        under configuration: Configuration
    ) throws(Problem) {
        let violation = record.violation
        guard let endpoint = violation.endpoint, let chain = violation.chain,
            ChainRemedy.kinds.contains(violation.kind)
        else {
            throw Problem(
                "no pin or anchor can mend \(violation.kind): \(violation.detail)", hint: violation.likelyFix)
        }
        self.record = record
        self.endpoint = endpoint
        self.configuration = configuration
        remedy = try ChainRemedy(
            for: chain, leadingTo: supplied, refusedAs: violation.kind, at: endpoint,
            earlier: journal.pathsThatMetPins(at: endpoint), under: configuration, at: .now)
    }

    func carryOut(asPatch: Bool, isConfirmed: Bool) throws -> ExitStatus {
        guard !remedy.edits.isEmpty else {
            let sentence =
                "The files already let this chain of \(endpoint) pass, so there is nothing to edit."
            if asPatch { Terminal.note(sentence) } else { Terminal.print(sentence) }
            return .fine
        }
        let folder = configuration.file.folder
        let patch = remedy.edits.flatMap { $0.patch(in: folder) }
        guard !asPatch, obstacle == nil else {
            // Standard output holds only the patch, byte for byte.
            review.forEach(Terminal.note)
            warn()
            try Descriptor.standardOutput.write(patch)
            if asPatch { return .fine }
            Terminal.error(
                "nothing was changed, since \(obstacle ?? "")",
                hint:
                    "apply the patch at the file's source, with `git apply` in the folder of \(configuration.file.name)"
            )
            return .no
        }
        Terminal.print((review + ["", String(savedText: patch)]).joined(separator: "\n"))
        warn()
        guard
            isConfirmed
                || Terminal.confirms("Has the partner confirmed the key, and shall this edit be made?")
        else {
            Terminal.error(
                "nothing was changed", hint: "answer yes, or give --yes; --patch prints the edit for Git")
            return .no
        }
        try remedy.edits.write { try Configuration.load(configuration.file) }
        let files = remedy.edits.map(\.file.text).listed
        Terminal.print(
            "Wrote \(files). A gateway that reads these files takes them up by itself, with no restart.")
        return .fine
    }

    /// Why the edit is not for this command to make.
    private var obstacle: String? {
        if remedy.touchesForeignFile { return "the pins are in a file of another product's format" }
        return remedy.edits.first { !$0.isWritable }.map { "\($0.file) is read-only" }
    }

    private var review: [String] {
        var lines = ["\(endpoint) served this chain at \(record.time) (\(record.violation.kind)):"]
        for certificate in remedy.path.certificates {
            lines.append("  \(remedy.isNew(certificate) ? "new  " : "known")  \(certificate.subject)")
            lines.append(
                "         \(certificate.pin), valid \(certificate.notBefore.day) to \(certificate.notAfter.day)"
            )
        }
        return lines + ["", "The edit:"] + remedy.changes.map { "  \($0.text)" }
    }

    private func warn() {
        for caution in remedy.cautions + [ChainRemedy.advice] { Terminal.warning(caution) }
    }
}
