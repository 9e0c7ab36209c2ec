import Support

/// A table that fits the terminal and loses nothing. Its last column wraps. If the others leave too little room
/// for that, each row becomes a paragraph. In a pipe, each row stays on one line.
struct FittedTable {
    private static let narrowestLastColumn = 40
    private static let gap = "  "

    private let headings: [String]?
    private var hasPrintedHeadings = false

    init(headings: [String]?) { self.headings = headings }

    /// May be called again with further rows.
    mutating func print(_ newRows: [[String]]) {
        guard !newRows.isEmpty else { return }
        let body = newRows.map { $0.map(\.printable) }
        let rows = (hasPrintedHeadings ? [] : [headings].compactMap(\.self)) + body
        hasPrintedHeadings = true
        guard let width = Terminal.width else { return Terminal.print(table: rows) }
        let leading = rows[0].indices.dropLast()
        let used = leading.map { column in (rows.map { $0[column].count }.max() ?? 0) + Self.gap.count }
            .reduce(0, +)
        let needed = min(Self.narrowestLastColumn, rows.map { $0[leading.count].count }.max() ?? 0)
        guard width - used >= max(1, needed) else {
            for row in body { Terminal.print(paragraph(of: row, width: width).joined(separator: "\n")) }
            return
        }
        Terminal.print(
            table: rows.flatMap { row in
                Self.wrap(row[leading.count], to: width - used).enumerated().map { index, line in
                    (index == 0 ? Array(row.dropLast()) : leading.map { _ in "" }) + [line]
                }
            })
    }

    private func paragraph(of row: [String], width: Int) -> [String] {
        // A number means nothing without its heading.
        let cells = row.indices.dropLast().filter { row[$0] != "-" }.map { column in
            guard let headings, Int(row[column]) != nil else { return row[column] }
            return "\(headings[column].lowercased()) \(row[column])"
        }
        let room = width - Self.gap.count
        let head = Self.fill(cells, separator: Self.gap, to: room).filter { !$0.isEmpty }
        let rest = Array(head.dropFirst()) + Self.wrap(row.last ?? "", to: room)
        return head.prefix(1) + rest.map { Self.gap + $0 }
    }

    private static func wrap(_ text: String, to width: Int) -> [String] {
        text.count <= width
            ? [text] : fill(text.split(separator: " ").map(String.init), separator: " ", to: width)
    }

    /// Breaks a word only if it is longer than a line.
    private static func fill(_ words: [String], separator: String, to width: Int) -> [String] {
        var lines: [String] = []
        for word in words {
            if let last = lines.last, last.count + separator.count + word.count <= width {
                lines[lines.count - 1] += separator + word
                continue
            }
            lines += stride(from: 0, to: word.count, by: width).map {
                String(word.dropFirst($0).prefix(width))
            }
        }
        return lines.isEmpty ? [""] : lines
    }
}
