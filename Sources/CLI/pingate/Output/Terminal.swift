import Support

/// Results go to standard output and diagnostics to standard error. Neither can carry a control sequence.
enum Terminal {
    static func print(_ text: String) {
        let lines = text.split(separator: "\n", omittingEmptySubsequences: false)
        Descriptor.standardOutput.writeLine(lines.map { String($0).printable }.joined(separator: "\n"))
    }

    static func print(json: JSON) { Descriptor.standardOutput.writeLine(json.text) }

    /// Progress or advice that is no part of the result.
    static func note(_ text: String) { Descriptor.standardError.writeLine(text.printable) }

    static func error(_ problem: Problem) { report(problem, as: "error") }
    static func warning(_ problem: Problem) { report(problem, as: "warning") }

    static func error(_ message: String, hint: String? = nil) { error(Problem(message, hint: hint)) }
    static func warning(_ message: String, hint: String? = nil) { warning(Problem(message, hint: hint)) }

    /// Rows in aligned columns. A row's last cell is not padded.
    static func print(table rows: [[String]]) {
        let cells = rows.map { $0.map(\.printable) }
        let columnCount = cells.map(\.count).max() ?? 0
        var widths = [Int](repeating: 0, count: columnCount)
        for row in cells {
            for (column, cell) in row.enumerated() { widths[column] = max(widths[column], cell.count) }
        }
        for row in cells {
            let padded = zip(row.dropLast(), widths).map { $0 + String(repeating: " ", count: $1 - $0.count) }
            print((padded + row.suffix(1)).joined(separator: "  "))
        }
    }

    private static func report(_ problem: Problem, as severity: String) {
        note("\(severity): \(problem)")
        if let hint = problem.hint { note("hint: \(hint)") }
    }
}
