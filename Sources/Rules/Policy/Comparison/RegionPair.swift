import Addresses
import Support

/// The old and the new rule of hosts that neither configuration tells apart.
struct RegionPair {
    let region: Region
    /// The hosts, as a person would look for them in the files.
    let label: String
    let old: Rule
    let new: Rule

    /// Between them they cover every host and port.
    static func all(from old: Configuration, to new: Configuration) -> [RegionPair] {
        let indexes = [old.rules.index, new.rules.index]
        // A host that hands out tokens is closed to callers, whether or not a pattern names it.
        let clients = (old.credentials.all + new.credentials.all).compactMap(\.client)
        let tokenHosts = clients.flatMap(\.tokenHosts).sorted().map { HostPattern(.exact($0)) }
        let patterns = indexes.flatMap(\.patterns) + tokenHosts
        let named = Set(patterns.map(\.hosts))
        let regions = PatternIndex.regions(of: patterns, in: indexes) + [Region(hosts: nil, port: nil)]
        return regions.map { region in
            RegionPair(
                region: region, label: label(of: region, given: named), old: old.rules.rule(for: region),
                new: new.rules.rule(for: region))
        }
    }

    /// `**.x` makes three regions. Each goes by that name, unless the files also have a pattern for it alone.
    private static func label(of region: Region, given named: Set<HostPattern.Hosts>) -> String {
        guard let hosts = region.hosts else { return "every host that no pattern names" }
        switch hosts {
        case .exact(let root) where !named.contains(hosts), .children(let root) where !named.contains(hosts):
            return HostPattern(.tree(root), port: region.port).description
        default:
            return HostPattern(hosts, port: region.port).description
        }
    }
}

extension Rule {
    /// Whether it refuses everyone on a port. A nil port stands for those that no pattern names.
    func refusesAll(on port: UInt16?) -> Bool {
        if action == .deny { return true }
        guard let port, let ports else { return false }
        return !ports.contains(port)
    }
}
