import Support
import Trust

/// Gathers what the files state, and what is wrong with them, until there is a rule table.
final class RuleBuilder {
    /// A broken generated file could otherwise bury its first error under thousands.
    private static let errorLimit = 100

    let reader: SourceReader
    /// Whether `transparency_logs` is set, without which Certificate Transparency cannot be checked.
    var hasTransparencyLogs = false
    /// The pin files on trial.
    var candidates: Set<FilePath> = []
    var reportAddresses: [ReportAddress] = []
    private(set) var errors: [Problem] = []
    private(set) var warnings: [Problem] = []
    private var index = PatternIndex()
    private var defaults: [Statement] = []
    private var globals: [Statement] = []
    private var scopeCount = 0
    private var usesSystemRoots = false

    init(reader: SourceReader) { self.reader = reader }

    /// Carries on after an error, so that one run finds them all.
    func attempt(_ step: () throws(Problem) -> Void) {
        guard errors.count < Self.errorLimit else { return }
        do { try step() } catch { errors.append(error) }
    }

    func warn(_ message: String, at place: SourceLine?, hint: String? = nil) {
        warnings.append(Problem(message, at: place, hint: hint))
    }

    func newScope() -> Scope {
        scopeCount += 1
        return Scope(number: scopeCount)
    }

    func add(
        _ statements: [Statement], for pattern: HostPattern, at place: SourceLine, in scope: Scope? = nil
    ) {
        var entry = index[pattern] ?? PatternEntry(place: place)
        for statement in statements { admit(statement, into: &entry.statements) }
        if let scope { entry.scopes.append(scope) }
        index.set(entry, for: pattern)
    }

    func addDefaults(_ statements: [Statement]) {
        for statement in statements { admit(statement, into: &defaults) }
    }

    /// Adds a foreign file's switch for every host. False if `defaults` overrules it.
    func addGlobal(_ statement: Statement) -> Bool {
        guard !defaults.contains(where: { $0.value.setting == statement.value.setting }) else { return false }
        admit(statement, into: &globals)
        return true
    }

    func table(logs: TransparencyLogs?) -> RuleTable {
        var bundle: Loaded<[UInt8]>?
        if usesSystemRoots || !defaults.contains(where: { $0.value.setting == .anchors }) {
            do { bundle = try reader.systemBundle() } catch {
                warn(
                    "the `system` anchors trust nothing: \(error.message)", at: nil,
                    hint: "install the ca-certificates package, or set SSL_CERT_FILE to a bundle")
            }
        }
        let material = TrustMaterial(logs: logs, systemBundle: bundle)
        let table = RuleTable(index: index, fallbacks: defaults + globals, material: material)
        refuseWhatCannotBeCarried(in: table)
        return table
    }

    private func admit(_ statement: Statement, into statements: inout [Statement]) {
        let setting = statement.value.setting
        if case .anchors(let anchors) = statement.value, anchors.contains(.system) { usesSystemRoots = true }
        guard let rival = statements.first(where: { $0.value.setting == setting }),
            !rival.value.agrees(with: statement.value)
        else {
            // Of two that agree, the first is named as the source, and a file on trial must answer for its part.
            return statements.insert(statement, at: isOnTrial(statement) ? 0 : statements.count)
        }
        let subject = statement.pattern?.description ?? "every host"
        let onTrial = [rival, statement].filter(isOnTrial)
        if onTrial.count == 1, let winner = onTrial.first {
            statements = statements.filter { $0.value.setting != setting } + [winner]
            return warn(
                "this replaces `\(setting)` for \(subject) at \((winner === rival ? statement : rival).place)",
                at: winner.place, hint: "remove that one when you deploy, or the two will not load together")
        }
        attempt { () throws(Problem) in
            throw Problem(
                "`\(setting)` for \(subject) differs from what \(rival.place) says", at: statement.place,
                hint: statement.pattern == nil
                    ? "decide it under `defaults` in pingate.yaml" : "make the two agree, or remove one")
        }
    }

    private func isOnTrial(_ statement: Statement) -> Bool { candidates.contains(statement.place.file) }

    /// The settings can meet through inheritance, so the merged rules are what is checked.
    private func refuseWhatCannotBeCarried(in table: RuleTable) {
        guard
            table.statements.contains(where: {
                $0.value == .mode(.passthrough) || $0.value == .payload(.bytes)
            })
        else { return }
        let clashes = RuleTable.regions(affecting: [.mode, .protocol, .identity, .credential], in: [table])
            .compactMap { region -> Problem? in
                let rule = table.rule(for: region)
                let isOpaque = rule.mode == .passthrough
                let carried: Setting? =
                    if isOpaque, rule.identities != .anonymous {
                        .identity
                    } else if isOpaque || rule.payload == .bytes, rule.credential != nil { .credential } else
                    { nil }
                guard let carried, let named = rule.place(of: carried) else { return nil }
                return Problem(
                    "a \(isOpaque ? "passthrough connection" : "relay of bytes") cannot carry the \(carried) that \(named) gives it",
                    at: rule.place(of: isOpaque ? .mode : .protocol),
                    hint:
                        "use `\(isOpaque ? "mode: intercept" : "protocol: http")`, or set `\(carried): none` for these hosts"
                )
            }
        errors += clashes.distinct.prefix(Self.errorLimit)
    }
}
