import Support

/// A rule's `requests`: ordered entries, of which the first that matches decides.
package final class RequestRules: Hashable, Sendable {
    package enum Decision {
        /// Every reading of the request meets an entry with this one's effect.
        case entry(RequestEntry)
        case noEntry
        /// The request could be read in ways that get different decisions.
        case ambiguous
    }

    /// A path that has more readings than this is not worth telling apart from an ambiguous one.
    private static let readingLimit = 128

    package let entries: [RequestEntry]
    /// The entries of a reload that is held back. They can only take access away.
    private let held: RequestRules?
    private let exactIndex: EntryIndex
    private let foldedIndex: EntryIndex
    /// Whether folding changes no entry's path, so that the two indexes are the same.
    private let hasOnlyFoldedPaths: Bool

    init(_ entries: [RequestEntry], restrictedBy held: RequestRules? = nil) {
        self.entries = entries
        self.held = held
        exactIndex = EntryIndex(of: entries, comparing: .exact)
        foldedIndex = EntryIndex(of: entries, comparing: .folded)
        hasOnlyFoldedPaths = entries.flatMap { $0.paths ?? [] }.allSatisfy {
            $0.segments(for: .exact) == $0.segments(for: .folded)
        }
    }

    /// Judges every method and every path that an origin could take the request to have.
    package func decide(_ request: RequestSpellings, by caller: CallerName?) -> Decision {
        let own = ownDecision(request, by: caller)
        guard let held, case .entry(let entry) = own, entry.effect.action != .deny else { return own }
        let theirs = held.decide(request, by: caller)
        guard case .entry(let heldEntry) = theirs, heldEntry.effect.action != .deny else { return theirs }
        return heldEntry.effect.credentials?.isEmpty == true ? .entry(entry.withoutCredentials) : own
    }

    /// The position of the entry that alone decides a request, since every reading meets it first. Nil where
    /// there is more to it, which `decide` then judges.
    package func soleEntry(for request: RequestSpellings, by caller: CallerName?) -> Int? {
        guard held == nil else { return nil }
        let path = URLPath(written: request.path)
        // Nearly every request can be read in only one way, and then one search is enough.
        if request.isSingle, hasOnlyFoldedPaths, path.isPlainAndFolded {
            return exactIndex.first(in: entries, matching: caller, request.method, path.segments)
        }
        guard let matches = matches(of: request, by: caller), matches.count == 1 else { return nil }
        return matches[0]
    }

    /// The entries that no request of these callers can reach, each with the earlier ones that take its requests.
    func shadowed(among everyone: Set<CallerName>) -> [(entry: RequestEntry, by: [SourceLine])] {
        entries.indices.compactMap { index in
            var takers: Set<Int> = []
            for part in entries[index].parts(among: everyone) {
                guard let taker = entries[..<index].firstIndex(where: { $0.covers(part) }) else { return nil }
                takers.insert(taker)
            }
            return (entries[index], takers.sorted().map { entries[$0].place }.distinct)
        }
    }

    /// The positions of the entries that the request's readings meet, each once. A nil among them stands for
    /// readings that meet none. Nil if there are too many readings.
    private func matches(of request: RequestSpellings, by caller: CallerName?) -> [Int?]? {
        guard !request.isExcessive else { return nil }
        let methods = request.methods
        var matches: [Int?] = []
        func note(_ match: Int?) { if !matches.contains(match) { matches.append(match) } }
        for written in request.paths {
            guard let readings = URLPath(written: written).readings(upTo: Self.readingLimit) else {
                return nil
            }
            for path in readings {
                let segments = path.segments
                let folded = URLPath.folded(segments: segments)
                for method in methods {
                    note(exactIndex.first(in: entries, matching: caller, method, segments))
                    note(foldedIndex.first(in: entries, matching: caller, method, folded))
                }
            }
        }
        return matches
    }

    private func ownDecision(_ request: RequestSpellings, by caller: CallerName?) -> Decision {
        guard let matches = matches(of: request, by: caller) else { return .ambiguous }
        let met = matches.map { $0.map { entries[$0] } }
        guard Set(met.map(Self.outcome)).count == 1 else { return .ambiguous }
        // If any reading is reported, so is the request.
        let deciding = met.first { $0?.effect.action == .report } ?? met[0]
        return deciding.map(Decision.entry) ?? .noEntry
    }

    /// What an origin could tell of an entry's effect. No entry denies, and a report passes.
    private static func outcome(of entry: RequestEntry?) -> RequestEntry.Effect {
        guard var effect = entry?.effect else { return RequestEntry.Effect(action: .deny) }
        if effect.action == .report { effect.action = .allow }
        return effect
    }

    package static func == (left: RequestRules, right: RequestRules) -> Bool {
        left.entries == right.entries && left.held == right.held
    }

    package func hash(into hasher: inout Hasher) { hasher.combine(entries) }
}

extension Restriction<RequestRules?> {
    /// A request has to pass the held entries as well as those in force.
    static var bothLists: Self {
        Self { inForce, held in
            guard let held, held != inForce else { return inForce }
            return RequestRules(inForce?.entries ?? held.entries.map(\.withoutGrants), restrictedBy: held)
        }
    }
}

/// The entries, filed under the literal segments that their paths begin with, so that a request is compared
/// only with those that could match it.
private struct EntryIndex {
    private struct Branch {
        /// By the `key` of the next segment.
        var children: [UInt64: Int] = [:]
        /// In the entries' order. A nil pattern matches any path.
        var candidates: [(entry: Int, pattern: PathPattern?)] = []
    }

    private let comparison: PathPattern.Comparison
    /// The first is the root.
    private var branches = [Branch()]

    init(of entries: [RequestEntry], comparing comparison: PathPattern.Comparison) {
        self.comparison = comparison
        for (index, entry) in entries.enumerated() {
            if entry.paths == nil { branches[0].candidates.append((index, nil)) }
            for pattern in entry.paths ?? [] {
                let branch = makeBranch(for: pattern.literalPrefix(for: comparison))
                branches[branch].candidates.append((index, pattern))
            }
        }
    }

    /// The position of the first entry that matches.
    func first(
        in entries: [RequestEntry], matching caller: CallerName?, _ method: String,
        _ segments: [ArraySlice<UInt8>]
    ) -> Int? {
        var earliest: Int?
        var branch: Int? = 0
        var rest = segments[...]
        while let current = branch {
            for candidate in branches[current].candidates {
                guard candidate.entry < earliest ?? .max else { break }
                guard candidate.pattern?.matches(segments, comparing: comparison) ?? true else { continue }
                if entries[candidate.entry].matches(caller: caller, method: method) {
                    earliest = candidate.entry
                }
            }
            branch = rest.popFirst().flatMap { branches[current].children[Self.key(of: $0)] }
        }
        return earliest
    }

    /// A quick hash. Segments that collide only share a branch, whose candidates are each matched in full.
    private static func key(of segment: ArraySlice<UInt8>) -> UInt64 {
        segment.reduce(0) { $0 &* 257 &+ UInt64($1) }
    }

    private mutating func makeBranch(for segments: ArraySlice<ArraySlice<UInt8>>) -> Int {
        var current = 0
        for segment in segments {
            let key = Self.key(of: segment)
            let child = branches[current].children[key] ?? branches.count
            if child == branches.count { branches.append(Branch()) }
            branches[current].children[key] = child
            current = child
        }
        return current
    }
}
