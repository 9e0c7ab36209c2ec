import Addresses
import Support

/// A set of endpoints that no pattern tells apart, which lets a question about every host be answered exactly.
struct Region: Hashable {
    /// A wildcard or range stands for those of its hosts that no narrower pattern names; `tree` for the
    /// ones two or more labels down. Nil stands for hosts that no pattern matches.
    let hosts: HostPattern.Hosts?
    /// Nil for any port that no pattern names.
    let port: UInt16?

    /// The narrowest pattern that covers it.
    var pattern: HostPattern? { hosts.map { HostPattern($0, port: port) } }
}

/// Entries by pattern. A look-up costs a few hashes for each label of the name, however many there are.
struct PatternIndex: Sendable {
    private struct ByPort {
        var any: Entry?
        var particular: [UInt16: Entry] = [:]

        subscript(port: UInt16?) -> Entry? {
            get { if let port { particular[port] } else { any } }
            set { if let port { particular[port] = newValue } else { any = newValue } }
        }
    }

    /// In the order in which the files first name them.
    private(set) var patterns: [HostPattern] = []
    private var entries: [HostPattern.Hosts: ByPort] = [:]
    private var lengths = PrefixLengths()
    private var hasWildcards = false

    subscript(pattern: HostPattern) -> Entry? { entries[pattern.hosts]?[pattern.port] }

    mutating func set(_ entry: Entry, for pattern: HostPattern) {
        if self[pattern] == nil { patterns.append(pattern) }
        entries[pattern.hosts, default: ByPort()][pattern.port] = entry
        switch pattern.hosts {
        case .exact: break
        case .children, .tree: hasWildcards = true
        case .range(let range): lengths.insert(range.prefixLength)
        }
    }

    /// Most specific first.
    func entries(matching region: Region) -> [Entry] {
        var found: [Entry] = []
        for hosts in candidates(for: region.hosts) {
            guard let byPort = entries[hosts] else { continue }
            if let port = region.port, let entry = byPort[port] { found.append(entry) }
            if let entry = byPort.any { found.append(entry) }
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
            let ports = indexes.flatMap { $0.ports(namedFor: hosts) }.sorted().distinct
            return [Region(hosts: hosts, port: nil)] + ports.map { Region(hosts: hosts, port: $0) }
        }
    }

    private func ports(namedFor hosts: HostPattern.Hosts) -> [UInt16] {
        candidates(for: hosts).flatMap { entries[$0].map { Array($0.particular.keys) } ?? [] }
    }

    private func candidates(for hosts: HostPattern.Hosts?) -> [HostPattern.Hosts] {
        switch hosts {
        case nil: return []
        case .exact(let host):
            if let address = host.address {
                return [.exact(host)] + lengths.ranges(around: address).map { .range($0) }
            }
            guard hasWildcards else { return [.exact(host)] }
            return [.exact(host), .tree(host)] + candidates(for: host.parent.map { .children($0) })
        case .children(let parent): return [.children(parent)] + candidates(for: .tree(parent))
        case .tree(let root): return sequence(first: root, next: \.parent).map { .tree($0) }
        case .range(let range):
            let around = lengths.ranges(around: range.base).filter { $0.prefixLength <= range.prefixLength }
            return around.map { .range($0) }
        }
    }
}
