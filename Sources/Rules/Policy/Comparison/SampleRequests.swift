import Support

/// A request for each method and path that two lists of `requests` can tell apart. Comparing what becomes of
/// these shows what the lists mean, however their entries are split or ordered.
struct SampleRequests {
    /// Requests that are treated alike.
    struct Group<Outcome> {
        /// Such as `GET /v1/**`. Nil if the group is all requests.
        let label: String?
        let outcome: Outcome
    }

    private struct Path {
        let label: String
        let sample: String
        /// For the overlap of two patterns, their positions. It is worth a mention only if it differs from both.
        var parents: [Int] = []
    }

    /// Stands for a method or a segment that no entry names.
    private static let unnamed = "~OTHER~"
    /// Overlaps take quadratic time, so only this many patterns with a star are paired.
    static let overlapLimit = 100

    private let methods: [String]
    private var paths: [Path] = []

    init(of old: RequestRules?, and new: RequestRules?) {
        let entries = (new?.entries ?? []) + (old?.entries ?? [])
        methods = Set(entries.flatMap { $0.methods ?? [] }).sorted() + [Self.unnamed]
        let patterns = entries.flatMap { $0.paths ?? [] }.distinct.filter { $0.description != "/**" }
        let depth = (patterns.map(\.writtenSegments.count).max() ?? 0) + 1
        paths = (patterns.map(\.description) + ["/**"]).map {
            Path(label: $0, sample: Self.sample(of: $0, depth: depth))
        }
        let starred = patterns.indices.filter { patterns[$0].description.contains("*") }.prefix(
            Self.overlapLimit)
        for first in starred {
            for second in starred where first < second {
                guard let overlap = patterns[first].overlap(with: patterns[second]),
                    !paths.contains(where: { $0.label == overlap })
                else { continue }
                paths.append(
                    Path(
                        label: overlap, sample: Self.sample(of: overlap, depth: depth),
                        parents: [first, second]))
            }
        }
    }

    func groups<Outcome: Equatable>(by judge: (RequestSpellings) -> Outcome) -> [Group<Outcome>] {
        // A row for each path, and a column for each method.
        let table = paths.map { path in
            methods.map { judge(RequestSpellings(method: $0, path: path.sample)) }
        }
        if paths.count == 1, methods.count == 1 { return [Group(label: nil, outcome: table[0][0])] }
        var groups: [Group<Outcome>] = []
        for (path, row) in zip(paths, table) where !path.parents.contains(where: { table[$0] == row }) {
            let label = path.label == "/**" ? (paths.count == 1 ? "any path" : "any other path") : path.label
            for (column, outcome) in row.enumerated() where row.firstIndex(of: outcome) == column {
                let alike = zip(methods, row).filter { $1 == outcome }.map(\.0)
                groups.append(Group(label: "\(words(for: alike)) \(label)", outcome: outcome))
            }
        }
        return groups
    }

    private func words(for chosen: [String]) -> String {
        // GET covers HEAD, so naming both would only be noise.
        func names(_ methods: [String]) -> String {
            methods.filter { $0 != "HEAD" || !methods.contains("GET") }.listed
        }
        guard chosen.contains(Self.unnamed) else { return names(chosen) }
        let excepted = methods.filter { !chosen.contains($0) }
        return excepted.isEmpty ? "every method on" : "every method but \(names(excepted)) on"
    }

    /// A path that the pattern matches, and as few others as possible do.
    private static func sample(of pattern: String, depth: Int) -> String {
        pattern.replacing("/**", with: String(repeating: "/*", count: depth)).replacing("*", with: unnamed)
    }
}

extension PathPattern {
    /// Without the final `**`.
    fileprivate var writtenSegments: [Substring] {
        Array(description.split(separator: "/").dropLast(coversSubtree ? 1 : 0))
    }

    /// A pattern for paths that both may match. Nil if there are plainly none.
    fileprivate func overlap(with other: PathPattern) -> String? {
        let own = writtenSegments
        let theirs = other.writtenSegments
        guard own.count >= theirs.count else { return other.overlap(with: self) }
        guard own.count == theirs.count || other.coversSubtree else { return nil }
        var segments = own
        for (index, segment) in theirs.enumerated() {
            guard let shared = Self.overlap(of: own[index], and: segment) else { return nil }
            segments[index] = shared
        }
        if coversSubtree, other.coversSubtree { segments.append("**") }
        return "/" + segments.joined(separator: "/")
    }

    private static func overlap(of first: Substring, and second: Substring) -> Substring? {
        guard first.contains("*"), second.contains("*") else {
            if first.contains("*") { return second }
            return second.contains("*") || first == second ? first : nil
        }
        // The longer beginning and the longer end, around whatever either needs in between.
        let pieces = [first, second].map { $0.split(separator: "*", omittingEmptySubsequences: false) }
        let start = pieces.compactMap(\.first).max { $0.count < $1.count } ?? ""
        let end = pieces.compactMap(\.last).max { $0.count < $1.count } ?? ""
        let middle = pieces.flatMap { $0.dropFirst().dropLast() }.distinct
        return ([start] + middle + [end]).joined(separator: "*")[...]
    }
}
