import Policy
import Support

/// Holds the keychain names that a configuration uses against those that are known without a keychain.
struct NameCheck {
    /// What a file of names holds: one a line, with `#` for comments.
    struct List {
        static let sizeLimit = 4 << 20

        let file: FilePath
        let names: Set<String>

        init(reading file: FilePath) throws(Problem) {
            self.file = file
            let lines = String(savedText: try file.read(limit: Self.sizeLimit)).split(separator: "\n")
            names = Set(lines.map { $0.prefix { $0 != "#" }.trimmed }.filter { !$0.isEmpty })
        }
    }

    private let noun: String
    private let known: Set<String>
    private let list: List?
    /// The first use of each name that is neither listed nor declared.
    private let unknown: [(name: String, place: SourceLine)]

    /// `declared` are the names that the configuration itself supplies.
    init(of noun: String, uses: [(name: String, place: SourceLine)], declared: Set<String>, list: List?) {
        self.noun = noun
        self.list = list
        known = declared.union(list?.names ?? [])
        var seen = known
        unknown = uses.filter { seen.insert($0.name).inserted }
    }

    /// A list is meant to be complete, so any other name is a mistake.
    var missingFromList: [Problem] {
        guard let list else { return [] }
        return unknown.map { name, place in
            Problem(
                "\(list.file) does not list the \(noun) \(name.quoted)", at: place,
                hint: suggestion(for: name) ?? "add it to the keychain, and then to that file")
        }
    }

    /// Without a list, a name that is not declared may still be in the keychain, unless it looks like a slip.
    var likelySlips: [Problem] {
        guard list == nil else { return [] }
        return unknown.compactMap { name, place in
            suggestion(for: name).map {
                Problem("no \(noun) \(name.quoted) is declared", at: place, hint: $0)
            }
        }
    }

    /// The names that only the keychain could vouch for.
    var unverified: [String] { list == nil ? unknown.map(\.name).filter { suggestion(for: $0) == nil } : [] }

    private func suggestion(for name: String) -> String? {
        name.nearest(among: known.sorted()).map { "did you mean \($0.quoted)?" }
    }
}
