import Addresses
import Policy
import Support

/// A rule table laid out for formats that have no ports and no merging.
struct Outline {
    /// One entry in such a format. `Record` is whatever the format can say about a host.
    struct Domain<Record: Equatable> {
        let hosts: HostPattern.Hosts
        let includesSubdomains: Bool
        let record: Record

        var name: String { HostPattern(hosts).description }
    }

    let rules: RuleTable
    /// A wider region comes before those that it contains.
    let regions: [Region]
    private let ports: [HostPattern.Hosts?: [UInt16?]]

    init(_ rules: RuleTable) {
        self.rules = rules
        let all = RuleTable.regions(affecting: Set(PinExport.settings), in: [rules])
        let keyed = all.compactMap { region in region.hosts.map { (region: region, key: SortKey($0)) } }
        regions = keyed.sorted { $0.key < $1.key }.map(\.region)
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
        // The records of the entries so far that include their subdomains.
        var covering: [HostName: Record] = [:]
        for name in hosts.compactMap(\.name).distinct {
            let ancestors = sequence(first: name, next: \.parent).dropFirst()
            let inReach = ancestors.prefix(subdomainsReachOneLabel ? 1 : .max)
            // What the name, and the names below it, would get if it had no entry.
            let inherited = inReach.compactMap { covering[$0] }.first ?? base
            let inheritedBelow = subdomainsReachOneLabel ? base : inherited
            // What the rules give the name, and the names below it.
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
}

/// Sorts a pattern before all that it contains, and each name beside its wildcards.
private struct SortKey: Comparable {
    private enum Group: Comparable {
        case name
        case range(prefixLength: Int)
        case address
    }

    private enum Reach: Comparable { case tree, children, exact }

    private var group = Group.name
    private var text: String
    private var reach = Reach.exact

    init(_ hosts: HostPattern.Hosts) {
        // With its labels reversed, a name sorts just before the names below it.
        text = hosts.name?.text.split(separator: ".").reversed().joined(separator: " ") ?? ""
        switch hosts {
        case .tree: reach = .tree
        case .children: reach = .children
        case .exact(let host) where host.address != nil:
            group = .address
            text = host.text
        case .exact: break
        case .range(let range):
            group = .range(prefixLength: range.prefixLength)
            text = range.description
        }
    }

    static func < (left: Self, right: Self) -> Bool {
        (left.group, left.text, left.reach) < (right.group, right.text, right.reach)
    }
}
