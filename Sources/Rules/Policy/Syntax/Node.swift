import Support

/// A value in a YAML document or a property list, with its place. YAML's scalars stay text until a setting
/// says what they mean.
struct Node {
    enum Content {
        case null
        case text(String)
        case list([Node])
        case map([Field])

        // Only a property list has the cases below.

        case boolean(Bool)
        /// A number is only ever read as a Boolean.
        case number(isZero: Bool)
        /// A date or data, which no setting takes.
        case other(kind: String)
    }

    struct Field {
        let key: String
        /// The line of the key, which the value need not be on.
        let place: SourceLine
        let value: Node
    }

    let content: Content
    let place: SourceLine

    var text: String? {
        if case .text(let text) = content { text } else { nil }
    }

    var isNull: Bool {
        if case .null = content { true } else { false }
    }

    var isMap: Bool {
        if case .map = content { true } else { false }
    }

    /// Whether this is the given lower-case word, in any letter case.
    func isWord(_ word: String) -> Bool {
        guard let text, text.utf8.count == word.utf8.count else { return false }
        return text.lowercased() == word
    }

    /// A list's items. One value stands for a list of one.
    var items: [Node] {
        switch content {
        case .null: []
        case .list(let items): items
        default: [self]
        }
    }

    /// A map's fields. A key with nothing under it stands for an empty map.
    func fields(like example: @autoclosure () -> String) throws(Problem) -> [Field] {
        switch content {
        case .null: return []
        case .map(let fields): return fields
        default: throw unexpected("keys and values", hint: "write it like \(example())")
        }
    }

    /// The value or its kind, as a message names it.
    var summary: String {
        switch content {
        case .null: "nothing"
        case .text(let text): text.quoted
        case .list(let items): items.isEmpty ? "an empty list" : "a list"
        case .map: "keys and values"
        case .boolean(let value): String(value)
        case .number: "a number"
        case .other(let kind): kind
        }
    }

    func unexpected(_ wanted: String, hint: String? = nil) -> Problem {
        Problem("expected \(wanted), but found \(summary)", at: place, hint: hint)
    }
}

extension Node.Field {
    /// Which of a section's keys this is.
    func name<Key: RawRepresentable<String> & CaseIterable>(
        among _: Key.Type, in section: String
    ) throws(Problem) -> Key {
        if let known = Key(rawValue: key) { return known }
        throw unknown(in: section, known: Key.allCases.map(\.rawValue))
    }

    func unknown(in section: String, known: [String]) -> Problem {
        Problem(
            "\(key.quoted) is not a key of \(section)", at: place,
            hint: key.nearest(among: known).map { "did you mean \"\($0)\"?" }
                ?? "check its indentation; the keys here are \(known.joined(separator: ", "))")
    }
}
