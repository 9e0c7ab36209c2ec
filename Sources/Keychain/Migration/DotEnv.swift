import Support

/// A file of `NAME=value` lines, as dotenv libraries and shells read it. `$NAME` is not expanded.
package struct DotEnv {
    package struct Assignment: Equatable {
        package let name: String
        package let value: String
        /// Counted from 0; a quoted value may span several.
        let lines: ClosedRange<Int>
    }

    package private(set) var assignments: [Assignment] = []
    private let lines: [Substring]

    /// No error repeats the file's text, which is secret.
    package init(_ text: String, from file: FilePath) throws(Problem) {
        lines = text.split(separator: "\n", omittingEmptySubsequences: false)
        var index = 0
        while index < lines.count {
            let (first, line) = (index, lines[index].drop(while: \.isWhitespace))
            defer { index += 1 }
            if line.isEmpty || line.hasPrefix("#") { continue }
            let place = SourceLine(file: file, line: first + 1)
            let halves = line.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
            let words = halves[0].split(whereSeparator: \.isWhitespace)
            guard halves.count == 2, let name = words.last,
                words.dropLast().isEmpty || words.dropLast() == ["export"]
            else {
                throw Problem("this line is not NAME=value", at: place, hint: "mend it, or start it with #")
            }
            let value: String
            if let quote = halves[1].first(where: { !$0.isWhitespace }), "\"'`".contains(quote) {
                value = try quoted(
                    from: halves[1].drop(while: \.isWhitespace).dropFirst(), to: quote, line: &index,
                    at: place)
            } else {
                let comment = [" #", "\t#"].compactMap { halves[1].firstRange(of: $0)?.lowerBound }.min()
                value = halves[1][..<(comment ?? halves[1].endIndex)].trimmed
            }
            assignments.append(Assignment(name: String(name), value: value, lines: first...index))
        }
    }

    /// The file without those names; nil if no assignment would be left.
    package func text(without names: Set<String>) -> String? {
        let going = assignments.filter { names.contains($0.name) }
        let dropped = Set(going.flatMap(\.lines))
        guard going.count < assignments.count else { return nil }
        return lines.indices.filter { !dropped.contains($0) }.map { lines[$0] }.joined(separator: "\n")
    }

    private func quoted(
        from start: Substring, to quote: Character, line index: inout Int, at place: SourceLine
    )
        throws(Problem) -> String
    {
        let escapes: [Character: Character] = [
            "n": "\n", "r": "\r", "t": "\t", "\"": "\"", "\\": "\\", "$": "$",
        ]
        var (value, rest) = ("", start)
        while true {
            while let character = rest.popFirst() {
                if character == quote {
                    guard rest.first(where: { !$0.isWhitespace }) ?? "#" == "#" else {
                        throw Problem(
                            "text follows this value's closing quote", at: place,
                            hint: "put the whole value in one pair")
                    }
                    return value
                }
                let escaped = quote == "\"" && character == "\\" ? rest.first.flatMap { escapes[$0] } : nil
                if escaped != nil { rest.removeFirst() }
                value.append(escaped ?? character)
            }
            index += 1
            guard index < lines.count else {
                throw Problem("this value's quote is never closed", at: place, hint: "close it")
            }
            value.append("\n")
            rest = lines[index]
        }
    }
}
