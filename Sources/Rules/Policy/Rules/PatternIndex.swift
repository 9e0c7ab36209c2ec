import Addresses
import Support

/// A set of endpoints that no pattern tells apart, so that they all have the same rule. A table has few
/// regions, so a question about every possible host can be answered by asking it of each region.
package struct Region: Hashable {
    /// A wildcard or range stands for those of its hosts that no narrower pattern names. `tree` stands only for
    /// the names two or more labels down. Nil stands for the hosts that no pattern matches.
    package let hosts: HostPattern.Hosts?
    /// Nil for any port that no pattern names.
    package let port: UInt16?

    package init(hosts: HostPattern.Hosts?, port: UInt16?) {
        self.hosts = hosts
        self.port = port
    }

    /// The hosts of a pattern that no narrower pattern names. A nil pattern stands for `defaults`.
    init(under pattern: HostPattern?) { self.init(hosts: pattern?.hosts, port: pattern?.port) }

    /// The narrowest pattern that covers the region.
    package var pattern: HostPattern? { hosts.map { HostPattern($0, port: port) } }
}

/// Entries by pattern. A look-up costs a few hashes for each label of the name, however many patterns there are.
package struct PatternIndex: Sendable {
    private struct ByPort {
        var anyPort: PatternEntry?
        var onePort: [UInt16: PatternEntry] = [:]

        subscript(port: UInt16?) -> PatternEntry? {
            get {
                guard let port else { return anyPort }
                return onePort[port]
            }
            set {
                if let port {
                    onePort[port] = newValue
                } else {
                    anyPort = newValue
                }
            }
        }
    }

    /// In the order in which the files first name them.
    private(set) var patterns: [HostPattern] = []
    private var entries: [HostPattern.Hosts: ByPort] = [:]
    private var lengths = PrefixLengths()
    private var hasWildcards = false
    private var hasPorts = false

    package init() {}

    subscript(pattern: HostPattern) -> PatternEntry? { entries[pattern.hosts]?[pattern.port] }

    package mutating func set(_ entry: PatternEntry, for pattern: HostPattern) {
        if self[pattern] == nil { patterns.append(pattern) }
        var entry = entry
        entry.pattern = pattern
        entries[pattern.hosts, default: ByPort()][pattern.port] = entry
        if pattern.port != nil { hasPorts = true }
        switch pattern.hosts {
        case .exact: break
        case .children, .tree: hasWildcards = true
        case .range(let range): lengths.insert(range.prefixLength)
        }
    }

    /// Most specific first.
    package func entries(matching region: Region) -> [PatternEntry] {
        var found: [PatternEntry] = []
        forEachMatch(of: region.hosts) { byPort in
            if let port = region.port, let entry = byPort[port] { found.append(entry) }
            if let entry = byPort.anyPort { found.append(entry) }
        }
        return found
    }

    /// The regions that these patterns touch, divided at every port that one of `indexes` names for them.
    static func regions(of patterns: [HostPattern], in indexes: [PatternIndex]) -> [Region] {
        let parts: [HostPattern.Hosts] = patterns.flatMap { pattern in
            guard case .tree(let root) = pattern.hosts else { return [pattern.hosts] }
            return [.exact(root), .children(root), .tree(root)]
        }
        return parts.distinct.flatMap { hosts in
            let ports = Set(indexes.flatMap { $0.ports(namedFor: hosts) }).sorted()
            return [Region(hosts: hosts, port: nil)] + ports.map { Region(hosts: hosts, port: $0) }
        }
    }

    private func ports(namedFor hosts: HostPattern.Hosts) -> [UInt16] {
        var ports: [UInt16] = []
        if hasPorts { forEachMatch(of: hosts) { ports += $0.onePort.keys } }
        return ports
    }

    /// Visits the most specific match first. Every look-up comes through here, so it builds no list of names.
    private func forEachMatch(of hosts: HostPattern.Hosts?, _ visit: (ByPort) -> Void) {
        func consider(_ hosts: HostPattern.Hosts) {
            if let found = entries[hosts] { visit(found) }
        }
        func considerTrees(from name: HostName) {
            for root in sequence(first: name, next: { $0.parent }) { consider(.tree(root)) }
        }
        switch hosts {
        case nil: return
        case .exact(let host):
            consider(.exact(host))
            if let address = host.address {
                for range in lengths.ranges(around: address) { consider(.range(range)) }
            } else if hasWildcards {
                consider(.tree(host))
                if let parent = host.parent { forEachMatch(of: .children(parent), visit) }
            }
        case .children(let parent):
            consider(.children(parent))
            considerTrees(from: parent)
        case .tree(let root): considerTrees(from: root)
        case .range(let range):
            for wider in lengths.ranges(around: range.base) where wider.prefixLength <= range.prefixLength {
                consider(.range(wider))
            }
        }
    }
}
