import Policy
import Support

/// Additions to a YAML file, in the style of what is around them. One that cannot be placed changes nothing, so
/// the caller loads the result to see whether it means what it should.
extension SavedText {
    /// Adds an item to the list that `keys` lead to. A single value there becomes a list.
    mutating func append(_ item: String, about comment: String, toListAt keys: [String]) {
        guard let root = YAMLLayout(of: self).root, case (let list, []) = root.descend(keys) else { return }
        let quoted = item.json.text
        let remark = root.isFlow ? "" : "  # \(comment.printable)"
        guard list.isList else {
            insert(", \(quoted)]", at: list.end)
            insert("[", at: list.start)
            return
        }
        // An item that is an alias lies elsewhere.
        guard let last = list.items.last(where: { $0.start > list.start }) else { return }
        let margin = indentation(ofLine: last.start.line)
        if !list.isFlow {
            // A block of text ends at the start of the next line.
            let lastLine = last.end.column == 0 ? last.end.line - 1 : last.end.line
            insert(lines: ["\(margin)- \(quoted)\(remark)"], afterLine: lastLine)
        } else if last.start.column == margin.count, list.end.line > last.end.line {
            let hasComma = text(from: last.end).trimmed.hasPrefix(",")
            insert(lines: [margin + quoted + (hasComma ? "," : "") + remark], afterLine: last.end.line)
            if !hasComma { insert(",", at: last.end) }
        } else {
            insert(", \(quoted)", at: last.end)
        }
    }

    /// Adds the last of `keys` with a value in brackets, and any of the keys above it that are missing.
    mutating func add(_ value: String, at keys: [String]) {
        guard let root = YAMLLayout(of: self).root, root.isMap else {
            appendAtEnd(Self.blockLines(keys, value, margin: ""))
            return
        }
        let (parent, missing) = root.descend(keys)
        guard !missing.isEmpty else { return }
        if parent.isFlow {
            let nested = missing.dropFirst().reversed().reduce(value) { "{\($1.json.text): \($0)}" }
            // Quotes keep a file of JSON valid.
            let key = root.isFlow ? missing[0].json.text : Self.plain(missing[0])
            let brace =
                parent.start.column + text(from: parent.start).unicodeScalars.prefix { $0 != "{" }.count
            insert(
                "\(key): \(nested)" + (parent.fields.isEmpty ? "" : ", "),
                at: Position(line: parent.start.line, column: brace + 1))
        } else if missing.count == keys.count {
            appendAtEnd(Self.blockLines(missing, value, margin: indentation(ofLine: root.start.line)))
        } else if let first = parent.fields.first?.key {
            // The new key comes first, above any comment on the key that was first.
            var above = first.start.line - 1
            while above > 0, text(from: Position(line: above, column: 0)).isBlankOrComment { above -= 1 }
            let lines = Self.blockLines(missing, value, margin: indentation(ofLine: first.start.line))
            insert(lines: lines, afterLine: above)
        } else {
            let margin = indentation(ofLine: parent.start.line) + "  "
            insert(lines: Self.blockLines(missing, value, margin: margin), afterLine: parent.start.line)
        }
    }

    /// Whether `keys` lead to a map, and not to a list or a single value.
    func hasMap(at keys: [String]) -> Bool {
        guard case (let value, [])? = YAMLLayout(of: self).root?.descend(keys) else { return false }
        return value.isMap
    }

    private mutating func appendAtEnd(_ lines: [String]) {
        let last = lineCount - 1
        let text = (line(last).isEmpty ? "" : "\n") + lines.map { $0 + "\n" }.joined()
        insert(text, at: Position(line: last, column: .max))
    }

    private static func blockLines(_ keys: [String], _ value: String, margin: String) -> [String] {
        keys.enumerated().map { depth, key in
            margin + String(repeating: "  ", count: depth) + plain(key) + ":"
                + (depth == keys.count - 1 ? " \(value)" : "")
        }
    }

    /// The key in quotes only if it needs them.
    private static func plain(_ key: String) -> String {
        key.allSatisfy { $0.isLetter || $0.isNumber || "._-".contains($0) } ? key : key.json.text
    }
}

extension YAMLLayout.Value {
    /// Follows keys as far as they exist, and returns the value reached with the keys that are left.
    fileprivate func descend(_ keys: [String]) -> (YAMLLayout.Value, [String]) {
        guard let key = keys.first, let next = value(of: key) else { return (self, keys) }
        return next.descend(Array(keys.dropFirst()))
    }

    /// A host pattern is found under any of its spellings.
    private func value(of key: String) -> YAMLLayout.Value? {
        let fields = fields
        let pattern = try? HostPattern(parsing: key)
        let own =
            fields.first { $0.key.text == key }
            ?? fields.first { pattern != nil && (try? HostPattern(parsing: $0.key.text ?? "")) == pattern }
        if let own { return own.value }
        let merged = fields.filter { $0.key.text == "<<" }.flatMap {
            $0.value.isList ? $0.value.items : [$0.value]
        }
        return merged.lazy.compactMap { $0.value(of: key) }.first
    }
}

extension String {
    fileprivate var isBlankOrComment: Bool { trimmed.isEmpty || trimmed.hasPrefix("#") }
}
