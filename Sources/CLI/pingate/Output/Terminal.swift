import Glibc
import Support

/// Results go to standard output and diagnostics to standard error. Neither can carry a control sequence.
enum Terminal {
    /// Whether a person is reading standard output.
    static var isInteractive: Bool { isatty(STDOUT_FILENO) == 1 }

    /// In characters: `COLUMNS`, or else the terminal's own. Nil for a pipe or a file.
    static var width: Int? {
        var size = winsize()
        let own = ioctl(STDOUT_FILENO, UInt(TIOCGWINSZ), &size) == 0 ? Int(size.ws_col) : nil
        return [environmentVariable("COLUMNS").flatMap { Int($0) }, own].compactMap(\.self).first { $0 >= 20 }
    }

    /// Asks on standard error, and reads the answer from standard input. Anything but yes is no.
    static func confirms(_ question: String) -> Bool {
        try? Descriptor.standardError.write(Array("\(question.printable) [y/N] ".utf8))
        let answer = readLine()
        if answer == nil || isatty(STDIN_FILENO) != 1 { note("") }
        return ["y", "yes"].contains(answer?.trimmed.lowercased())
    }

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
        for line in lines(ofTable: rows) { print(line) }
    }

    static func lines(ofTable rows: [[String]]) -> [String] {
        let cells = rows.map { $0.map(\.printable) }
        let columnCount = cells.map(\.count).max() ?? 0
        var widths = [Int](repeating: 0, count: columnCount)
        for row in cells {
            for (column, cell) in row.enumerated() { widths[column] = max(widths[column], cell.count) }
        }
        return cells.map { row in
            let padded = zip(row.dropLast(), widths).map { $0 + String(repeating: " ", count: $1 - $0.count) }
            return (padded + row.suffix(1)).joined(separator: "  ")
        }
    }

    private static func report(_ problem: Problem, as severity: String) {
        note("\(severity): \(problem)")
        if let hint = problem.hint { note("hint: \(hint)") }
    }
}
