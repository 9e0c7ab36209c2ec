import Support
import Trust

/// Gathers what the files state, and what is wrong with them, until there is a rule table.
final class RuleBuilder {
    /// A broken generated file could otherwise bury its first error under thousands.
    private static let errorLimit = 100

    let reader: SourceReader
    /// Whether `transparency_logs` is set, without which Certificate Transparency cannot be checked.
    var hasTransparencyLogs = false
    /// The pin files that are being tried before deployment. See `PinFileSelection`.
    var candidates: Set<FilePath> = []
    var reportAddresses: [ReportAddress] = []
    private(set) var errors: [Problem] = []
    private(set) var warnings: [Problem] = []
    private var index = PatternIndex()
    private var defaults: [Statement] = []
    /// What foreign files say about every host.
    private var globals: [Statement] = []
    private var sectionCount = 0
    private var usesSystemRoots = false

    init(reader: SourceReader) { self.reader = reader }

    /// Records the step's error instead of throwing it, so that one run finds all the errors.
    func attempt(_ step: () throws(Problem) -> Void) {
        guard errors.count < Self.errorLimit else { return }
        do { try step() } catch { errors.append(error) }
    }

    func warn(_ message: String, at place: SourceLine?, hint: String? = nil) {
        warnings.append(Problem(message, at: place, hint: hint))
    }

    func newSectionID() -> SectionID {
        sectionCount += 1
        return SectionID(number: sectionCount)
    }

    func add(
        _ statements: [Statement], for pattern: HostPattern, at place: SourceLine,
        in section: SectionID? = nil
    ) {
        var entry = index[pattern] ?? PatternEntry(place: place)
        for statement in statements { merge(statement, into: &entry.statements) }
        if let section { entry.sections.append(section) }
        index.set(entry, for: pattern)
    }

    func addDefaults(_ statements: [Statement]) {
        for statement in statements { merge(statement, into: &defaults) }
    }

    /// Adds a foreign file's switch for every host. False if `defaults` overrules it.
    func addGlobal(_ statement: Statement) -> Bool {
        guard !defaults.contains(where: { $0.value.setting == statement.value.setting }) else { return false }
        merge(statement, into: &globals)
        return true
    }

    func table(logs: TransparencyLogs?) -> RuleTable {
        let material = TrustMaterial(logs: logs, systemBundle: systemBundleIfNeeded())
        let table = RuleTable(index: index, fallbacks: defaults + globals, material: material)
        errors += (table.conflicts + table.emptyVersionRanges + table.postQuantumConflicts).prefix(
            Self.errorLimit)
        return table
    }

    private func systemBundleIfNeeded() -> LoadedFile<[UInt8]>? {
        let usesBuiltInAnchors = !defaults.contains { $0.value.setting == .anchors }
        guard usesSystemRoots || usesBuiltInAnchors else { return nil }
        do {
            return try reader.systemBundle()
        } catch {
            warn(
                "the `system` anchors trust nothing: \(error.message)", at: nil,
                hint: "install the ca-certificates package, or set SSL_CERT_FILE to a bundle")
            return nil
        }
    }

    /// Adds a statement to those of one pattern. A disagreement is an error, unless exactly one of the two
    /// statements is in a candidate file: that one wins.
    private func merge(_ statement: Statement, into statements: inout [Statement]) {
        if statement.value[RuleKeys.anchors]?.contains(.system) == true { usesSystemRoots = true }
        let setting = statement.value.setting
        let earlier = statements.first { $0.value.setting == setting }
        guard let earlier, !earlier.value.agrees(with: statement.value) else {
            // Of two that agree, the first is named as the source. A dry run must name the candidate file.
            statements.insert(statement, at: isInCandidate(statement) ? 0 : statements.count)
            return
        }
        if let ranked = PlatformPins(earlier, statement) {
            // The weaker stays too, for the hosts that the stricter one's file exempts.
            statements.insert(statement, at: ranked.stricter === statement ? 0 : statements.count)
            if let warning = ranked.warning { warnings.append(warning) }
            return
        }
        let subject = "`\(setting)` for \(statement.pattern?.description ?? "every host")"
        if isInCandidate(earlier) == isInCandidate(statement) {
            let hint =
                statement.pattern == nil
                ? "decide it under `defaults` in pingate.yaml" : "make the two agree, or remove one"
            attempt { () throws(Problem) in
                throw Problem(
                    "\(subject) differs from what \(earlier.place) says", at: statement.place, hint: hint)
            }
            return
        }
        let winner = isInCandidate(statement) ? statement : earlier
        let loser = isInCandidate(statement) ? earlier : statement
        statements.removeAll { $0.value.setting == setting }
        statements.append(winner)
        warn(
            "this replaces \(subject) at \(loser.place)", at: winner.place,
            hint: "remove that one when you deploy, or the two will not load together")
    }

    private func isInCandidate(_ statement: Statement) -> Bool {
        candidates.contains(statement.place.file)
    }
}
