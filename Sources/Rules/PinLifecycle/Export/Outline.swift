import Addresses
import Policy
import Support

/// A rule table laid out for formats that have no ports and no merging.
struct Outline {
    /// A name in a format whose entries may include subdomains.
    struct Domain<Record: Equatable> {
        let hosts: HostPattern.Hosts
        let includesSubdomains: Bool
        let record: Record

        var name: String { HostPattern(hosts).description }
    }

    let rules: RuleTable
    /// Each before those that it contains.
    let regions: [Region]
    private let ports: [HostPattern.Hosts?: [UInt16?]]

    init(_ rules: RuleTable) {
        self.rules = rules
        let all = RuleTable.regions(affecting: Set(PinExport.settings), in: [rules])
        regions = all.compactMap { region in region.hosts.map { (region, $0.breadth) } }.sorted {
            $0.1 < $1.1
        }.map(\.0)
        ports = Dictionary(grouping: regions, by: \.hosts).mapValues { $0.map(\.port) }
    }

    var hosts: [HostPattern.Hosts] { regions.filter { $0.port == nil }.compactMap(\.hosts) }

    /// The rule for port 443, unless only another port has pins.
    func rule(for hosts: HostPattern.Hosts?) -> Rule {
        let usual = rules.rule(for: Region(hosts: hosts, port: 443))
        guard usual.pins == nil else { return usual }
        return (ports[hosts] ?? []).lazy.map { rules.rule(for: Region(hosts: hosts, port: $0)) }
            .first { $0.pins != nil } ?? usual
    }

    /// The entries that give each host its record, as nearly as one entry for each name can. The most specific
    /// entry wins whole; `base` holds where none matches.
    func domains<Record: Equatable>(
        over base: Record, subdomainsReachOneLabel: Bool = false, record: (Rule) -> Record
    ) -> [Domain<Record>] {
        var domains: [Domain<Record>] = []
        var covering: [HostName: Record] = [:]
        for name in hosts.compactMap(\.name).distinct {
            let ancestors = sequence(first: name, next: \.parent).dropFirst()
            let nearest = ancestors.prefix(subdomainsReachOneLabel ? 1 : .max).compactMap { covering[$0] }
                .first
            let inherited = nearest ?? base
            let inheritedBelow = subdomainsReachOneLabel ? base : inherited
            let own = record(rule(for: .exact(name)))
            let hasWildcard = ports[.children(name)] != nil
            let below = hasWildcard ? record(rule(for: .children(name))) : inheritedBelow
            if below != inheritedBelow, own == below || own == inherited {
                covering[name] = below
                domains.append(Domain(hosts: .exact(name), includesSubdomains: true, record: below))
            } else if own != inherited {
                domains.append(Domain(hosts: .exact(name), includesSubdomains: false, record: own))
            }
        }
        return domains
    }
}

extension HostPattern.Hosts {
    /// Nil for a range.
    var name: HostName? {
        switch self {
        case .exact(let name), .children(let name), .tree(let name): name
        case .range: nil
        }
    }

    /// Sorts a pattern before all that it contains, and each name beside its wildcards.
    fileprivate var breadth: (Int, String, Int) {
        let labels = name?.text.split(separator: ".").reversed().joined(separator: " ") ?? ""
        switch self {
        case .tree: return (0, labels, 0)
        case .children: return (0, labels, 1)
        case .exact(let host): return host.address == nil ? (0, labels, 2) : (200, host.text, 0)
        case .range(let range): return (1 + range.prefixLength, range.description, 0)
        }
    }
}
