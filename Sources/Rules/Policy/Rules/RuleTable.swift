import Addresses
import Support

/// Every rule of one configuration. It never changes, so any thread may read it.
package final class RuleTable: Sendable {
    let index: PatternIndex
    /// What applies where no pattern decides: `defaults`, then the global switches of foreign files.
    let fallbacks: [Statement]
    private let material: TrustMaterial
    /// The rules of a reload that is held back. They can only take access away.
    private let restrictions: RuleTable?

    init(
        index: PatternIndex, fallbacks: [Statement], material: TrustMaterial, restrictions: RuleTable? = nil
    ) {
        self.index = index
        self.fallbacks = fallbacks
        self.material = material
        self.restrictions = restrictions
    }

    func restricted(by other: RuleTable) -> RuleTable {
        RuleTable(
            index: index, fallbacks: fallbacks, material: material.restricted(by: other.material),
            restrictions: other)
    }

    /// This table with values that overrule whatever else the pattern says.
    func overriding(_ values: [SettingValue], for pattern: HostPattern, at place: SourceLine) -> RuleTable {
        var index = index
        var entry = index[pattern] ?? PatternEntry(place: place)
        entry.statements.insert(contentsOf: values.map { Statement($0, at: place, for: pattern) }, at: 0)
        index.set(entry, for: pattern)
        return RuleTable(index: index, fallbacks: fallbacks, material: material, restrictions: restrictions)
    }

    /// Each setting comes from the most specific pattern that sets it, then `defaults`, then the built-in value.
    package func rule(for endpoint: Endpoint) -> Rule {
        rule(for: Region(hosts: .exact(endpoint.host), port: endpoint.port))
    }

    /// The address or range rule that denies this address, if that is its most specific `action`.
    /// A NAT64 or 6to4 address without a rule of its own is judged as the IPv4 address that it leads to.
    package func denial(ofAddress address: SocketAddress) -> SourceLine? {
        if let place = restrictions?.denial(ofAddress: address) { return place }
        for ip in [address.ip, address.ip.embeddedV4].compactMap(\.self) {
            let rule = ownRule(for: Region(hosts: .exact(HostName(ip)), port: address.port))
            if rule.actionIsFromPattern { return rule.action == .deny ? rule.place(of: .action) : nil }
        }
        return nil
    }

    /// The hosts that a pattern names exactly and that have pins. Endpoints that the rules refuse are left out.
    package var pinnedEndpoints: [Endpoint] {
        index.patterns.flatMap(endpoints(namedBy:)).distinct.filter(isPinnedAndAllowed)
    }

    /// An exact host at the pattern's port, else at the rule's `ports`, else at 443.
    private func endpoints(namedBy pattern: HostPattern) -> [Endpoint] {
        guard case .exact(let host) = pattern.hosts else { return [] }
        if let port = pattern.port { return [Endpoint(host: host, port: port)] }
        let ports = rule(for: Region(hosts: .exact(host), port: nil)).ports ?? [443]
        return ports.sorted().map { Endpoint(host: host, port: $0) }
    }

    package func isPinnedAndAllowed(_ endpoint: Endpoint) -> Bool {
        let rule = rule(for: endpoint)
        return rule.pins != nil && rule.action != .deny && rule.ports?.contains(endpoint.port) != false
    }

    package var patternCount: Int { index.patterns.count }

    package func has(_ pattern: HostPattern) -> Bool { index[pattern] != nil }

    /// Parses the system's roots now, so that no request waits for it and a damaged bundle is noticed.
    package func prepare() throws(Problem) { _ = try material.systemRoots.get() }

    /// Each identity that a rule names.
    package var identityUses: [(name: String, place: SourceLine)] {
        statements.flatMap { statement in
            let names = statement.value[RuleKeys.identity]?.names ?? []
            return names.map { (name: $0, place: statement.place) }
        }
    }

    /// Everything that any file states, in the files' order.
    package var statements: [Statement] { fallbacks + index.patterns.flatMap { index[$0]?.statements ?? [] } }

    package func rule(for region: Region) -> Rule {
        guard let restrictions else { return ownRule(for: region) }
        return ownRule(for: region).restricted(by: restrictions.rule(for: region))
    }

    /// The rule as this table's own files give it, before any held reload restricts it.
    private func ownRule(for region: Region) -> Rule {
        let entries = index.entries(matching: region)
        var deciding: [Statement] = []
        var hiddenSections: [SectionID] = []
        func takeUndecided(from statements: [Statement]) {
            for statement in statements {
                if let section = statement.section, hiddenSections.contains(section) { continue }
                let setting = statement.value.setting
                if !deciding.contains(where: { $0.value.setting == setting }) { deciding.append(statement) }
            }
        }
        for entry in entries {
            takeUndecided(from: entry.statements)
            hiddenSections += entry.sections
        }
        takeUndecided(from: fallbacks)
        return Rule(
            statements: deciding, for: entries.first?.pattern, at: entries.first?.place, material: material)
    }

    /// The regions in which a pattern could change one of these settings, and the one outside all patterns.
    package static func regions(
        affecting settings: Set<Setting>, in tables: [RuleTable],
        skipping isSkipped: (HostPattern) -> Bool = { _ in false }
    ) -> [Region] {
        let patterns = tables.flatMap { table in
            table.index.patterns.filter { pattern in
                guard !isSkipped(pattern), let entry = table.index[pattern] else { return false }
                // A foreign entry can change a setting that it does not state, by hiding a wider entry.
                return !entry.sections.isEmpty
                    || entry.statements.contains { settings.contains($0.value.setting) }
            }
        }
        return PatternIndex.regions(of: patterns, in: tables.map(\.index)) + [Region(hosts: nil, port: nil)]
    }
}
