import Addresses
import PKI
import Support

/// The changes outside the rules. It compares the keys as they are written, and the files that they name, so
/// it needs no word about a key to notice that the key has changed.
struct SectionChanges {
    private typealias Key = ConfigurationReader.Key

    /// One value that was added, removed or replaced.
    private struct Difference {
        /// The keys that lead to it, from the top level.
        let path: [String]
        let before: Node?
        let after: Node?
    }

    /// These only supply the rules, callers and credentials, which are compared wherever they are written.
    private static let sourcesOfRules: Set<Key> = [.defaults, .hosts, .pinFiles, .include]

    private let old: Configuration
    private let new: Configuration
    private(set) var changes: [Change] = []

    init(from old: Configuration, to new: Configuration) throws(Problem) {
        self.old = old
        self.new = new
        let before = try old.writtenSections()
        let after = try new.writtenSections()
        for key in Key.allCases where !Self.sourcesOfRules.contains(key) && !isKnownToBeUnchanged(key) {
            changes += differences(at: [key.rawValue], from: before[key], to: after[key]).compactMap(change)
        }
        changes += reportChanges
    }

    /// Whether the loaded values are equal. It keeps a default that is spelt out, or `60s` for `1m`, from
    /// counting as a change. A key that is not listed is compared as it is written.
    private func isKnownToBeUnchanged(_ key: Key) -> Bool {
        switch key {
        case .listen, .admin, .workers, .state, .keychain, .database:
            !new.keysNeedingRestart(since: old).contains(key.rawValue)
        case .limits: old.limits == new.limits
        case .probeInterval: old.probeInterval == new.probeInterval
        case .monitoring: old.monitoring == new.monitoring
        case .kubernetes: old.kubernetes == new.kubernetes
        default: false
        }
    }

    private func differences(at path: [String], from before: Node?, to after: Node?) -> [Difference] {
        let before = before?.isNull == true ? nil : before
        let after = after?.isNull == true ? nil : after
        // A section is taken apart even if it is new, but a new caller or credential is one change.
        let sides = path.count == 1 ? [before, after].compactMap(\.self) : [before, after]
        guard sides.allSatisfy({ $0?.isMap == true }) else {
            let isSame =
                before?.words(hidingURLs: false) == after?.words(hidingURLs: false)
                && old.files(namedBy: before) == new.files(namedBy: after)
            return isSame ? [] : [Difference(path: path, before: before, after: after)]
        }
        let oldValues = before?.valuesByKey ?? [:]
        let newValues = after?.valuesByKey ?? [:]
        return Set(oldValues.keys).union(newValues.keys).sorted().flatMap { key in
            differences(at: path + [key], from: oldValues[key], to: newValues[key])
        }
    }

    /// Nil if it turns out to mean nothing.
    private func change(for difference: Difference) -> Change? {
        guard let effect = effect(of: difference) else { return nil }
        let name = difference.path.joined(separator: ".")
        // A receiver's URL often has its secret in the path or the query.
        let hidesURLs = [Key.monitoring, .database].map(\.rawValue).contains(difference.path[0])
        let before = difference.before?.words(hidingURLs: hidesURLs)
        let after = difference.after?.words(hidingURLs: hidesURLs)
        let text =
            switch (before, after) {
            case (nil, let after): "\(name) is added: \(after ?? "")"
            case (let before?, nil): "\(name) is removed; it was \(before)"
            case (let before?, let after?) where before != after: "\(name) changes from \(before) to \(after)"
            case (_, let after?): "\(name) is still \(after), but what that stands for has changed"
            }
        return Change(
            effect: effect, key: difference.path[0], text: text,
            place: (difference.after ?? difference.before)?.place)
    }

    private func effect(of difference: Difference) -> Change.Effect? {
        let path = difference.path
        guard path.count > 1 else { return .alters }
        switch Key(rawValue: path[0]) {
        case .callers: return effectOnCaller(of: difference)
        case .kubernetes: return effectOnTokens(ofChangeTo: path.last)
        case .credentials: return effectOnCredential(of: difference)
        case .identities: return runsAnotherCommand(toRenew: path[1]) ? .loosens : .alters
        case .monitoring where path[1] == "console":
            let opensConsole = old.monitoring.console.token != nil && new.monitoring.console.token == nil
            return opensConsole ? .loosens : .alters
        default: return .alters
        }
    }

    /// `AccessChanges` says who gains or loses a key by it. This judges how well its secret is kept.
    private func effectOnCredential(of difference: Difference) -> Change.Effect? {
        let name = difference.path[1]
        guard let before = old.credentials[name], let after = new.credentials[name] else { return .alters }
        func effect(ofGuard wasOn: Bool, _ isOn: Bool) -> Change.Effect? {
            wasOn == isOn ? nil : (isOn ? .tightens : .loosens)
        }
        switch difference.path.last {
        case "despite_pin_reports": return effect(ofGuard: !before.passesPinReports, !after.passesPinReports)
        case "redact": return effect(ofGuard: before.redacts, after.redacts)
        case "token_url", "token_hosts", "issuer":
            // The client's secret or assertion goes to that server.
            let known = Set(before.client?.tokenHosts ?? [])
            return after.client?.tokenHosts.allSatisfy(known.contains) == false ? .loosens : .alters
        default: return .alters
        }
    }

    /// Whoever chooses that command runs code as the gateway's user.
    private func runsAnotherCommand(toRenew identity: String) -> Bool {
        func issuer(under configuration: Configuration) -> RenewalSettings.Issuer? {
            configuration.identities.first { $0.name == identity }?.renewal?.issuer
        }
        guard case .command(let words, _)? = issuer(under: new) else { return false }
        guard case .command(let formerWords, _)? = issuer(under: old) else { return true }
        return words != formerWords
    }

    /// Another audience, issuer or source of keys lets in tokens that were refused before.
    private func effectOnTokens(ofChangeTo key: String?) -> Change.Effect {
        guard let before = old.kubernetes, let after = new.kubernetes else { return .alters }
        switch key {
        case "refresh_interval", "token_file": return .alters
        case "max_key_age": return after.maximumKeyAge > before.maximumKeyAge ? .loosens : .tightens
        default: break
        }
        if key == "keys", case .file(let had)? = before.keys, case .file(let has)? = after.keys {
            return has.all.allSatisfy(had.all.contains) ? .tightens : .loosens
        }
        return before.audience == after.audience && before.hasSameKeySource(as: after) ? .alters : .loosens
    }

    /// Each key of a caller is a demand on whoever claims its name, or a limit.
    private func effectOnCaller(of difference: Difference) -> Change.Effect? {
        let name = CallerName(difference.path[1])
        guard let before = old.callers[name] else { return old.callers.isEmpty ? .tightens : .loosens }
        guard let after = new.callers[name] else { return new.callers.isEmpty ? .loosens : .tightens }
        if difference.before == nil { return .tightens }
        if difference.after == nil { return .loosens }
        if difference.path.last == "networks" {
            let shared = before.networks.overlap(with: after.networks)
            guard after.networks.allSatisfy(shared.contains) else { return .loosens }
            return before.networks.allSatisfy(shared.contains) ? nil : .tightens
        }
        if difference.path.last == "password" {
            guard after.passwords.allSatisfy(before.passwords.contains) else { return .loosens }
            return before.passwords.count == after.passwords.count ? nil : .tightens
        }
        if difference.path.last == "certificate", let had = before.certificate, let has = after.certificate {
            return had == has ? nil : had.covers(has) ? .tightens : .loosens
        }
        if difference.path.last == "service_account", let had = before.serviceAccount,
            let has = after.serviceAccount
        {
            return had.covers(has) ? .tightens : .loosens
        }
        let limits = [difference.before, difference.after].compactMap { $0?.text.flatMap { Int($0) } }
        return limits.count == 2 && limits[1] < limits[0] ? .tightens : .loosens
    }

    /// Pin files can ask for failures to be reported to an address.
    private var reportChanges: [Change] {
        func changes(in own: Configuration, butNotIn other: Configuration, _ verb: String) -> [Change] {
            own.monitoring.reportAddresses.filter { address in
                !other.monitoring.reportAddresses.contains {
                    $0.url == address.url && $0.pattern == address.pattern
                }
            }.map {
                Change(
                    effect: .alters, key: Key.monitoring.rawValue,
                    text:
                        "\($0.pattern): pin failures are \(verb) reported to an address at \($0.url.endpoint)",
                    place: SourceLine(file: $0.file))
            }
        }
        return changes(in: new, butNotIn: old, "now") + changes(in: old, butNotIn: new, "no longer")
    }
}

extension Configuration {
    fileprivate func writtenSections() throws(Problem) -> ConfigurationReader.Sections {
        try ConfigurationReader(file: file, reader: SourceReader(replaying: sources)).writtenSections()
    }

    /// The contents of the files that a value names, and that loading read.
    fileprivate func files(namedBy node: Node?) -> [SourceSnapshot.Item] {
        switch node?.content {
        case .list(let items): items.flatMap { files(namedBy: $0) }
        case .map(let fields): fields.sorted { $0.key < $1.key }.flatMap { files(namedBy: $0.value) }
        default: [(try? node?.path()).flatMap { sources.items[$0.text] }].compactMap(\.self)
        }
    }
}

extension Node {
    fileprivate var valuesByKey: [String: Node] {
        guard case .map(let fields) = content else { return [:] }
        return Dictionary(fields.map { ($0.key, $0.value) }) { first, _ in first }
    }

    /// The value on one line, the same however it is laid out. `hidingURLs` cuts each URL down to its host.
    fileprivate func words(hidingURLs: Bool) -> String {
        switch content {
        case .list(let items):
            let words = items.map { $0.words(hidingURLs: hidingURLs) }
            return SettingAdvice.list(words)
        case .map(let fields):
            let sorted = fields.sorted { $0.key < $1.key }
            return
                "{\(sorted.map { "\($0.key): \($0.value.words(hidingURLs: hidingURLs))" }.joined(separator: ", "))}"
        case .text(let text):
            if hidingURLs, let scheme = text.firstRange(of: "://") {
                let authority = text[scheme.upperBound...].prefix { !"/?#".contains($0) }
                return "\(text[..<scheme.upperBound])\(authority.split(separator: "@").last ?? "")/…"
            }
            // Quotes keep a final space in sight, and one item with a comma apart from two items.
            return text.isEmpty || text.contains { $0 == "," || $0.isWhitespace } ? text.json.text : text
        default: return summary
        }
    }
}
