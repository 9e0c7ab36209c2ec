import Support

/// A text file that takes insertions and otherwise stays byte for byte as it was, with its encoding, its byte
/// order mark and its line endings.
struct SavedText {
    /// Both count from 0, and the column counts characters, as libyaml's marks do.
    struct Position: Comparable {
        let line: Int
        let column: Int

        static func < (left: Self, right: Self) -> Bool {
            (left.line, left.column) < (right.line, right.column)
        }
    }

    private enum Encoding {
        case utf8, latin1
        case utf16(isBigEndian: Bool)
    }

    private let encoding: Encoding
    private let hasByteOrderMark: Bool
    /// Each with its own line ending, which the last may lack.
    private var rawLines: [[Unicode.Scalar]] = []

    /// Nil if the bytes would not come back unchanged.
    init?(_ bytes: [UInt8]) {
        var scalars: [Unicode.Scalar]
        if bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF]) {
            let high = bytes[0] == 0xFE ? 0 : 1
            let units = stride(from: 0, to: bytes.count - 1, by: 2).map {
                UInt16(bytes[$0 + high]) << 8 | UInt16(bytes[$0 + 1 - high])
            }
            encoding = .utf16(isBigEndian: high == 0)
            scalars = Array(String(decoding: units, as: UTF16.self).unicodeScalars)
        } else if let text = String(validating: bytes, as: UTF8.self) {
            encoding = .utf8
            scalars = Array(text.unicodeScalars)
        } else {
            encoding = .latin1
            scalars = bytes.map(Unicode.Scalar.init)
        }
        hasByteOrderMark = scalars.first == "\u{FEFF}"
        if hasByteOrderMark { scalars.removeFirst() }
        rawLines = Self.lines(of: scalars)
        guard self.bytes == bytes, !scalars.contains("\0") else { return nil }
    }

    var bytes: [UInt8] {
        let text = (hasByteOrderMark ? "\u{FEFF}" : "") + String(String.UnicodeScalarView(rawLines.joined()))
        switch encoding {
        case .utf8: return Array(text.utf8)
        case .latin1: return text.unicodeScalars.map { UInt8(exactly: $0.value) ?? UInt8(ascii: "?") }
        case .utf16(let isBigEndian):
            return text.utf16.flatMap {
                withUnsafeBytes(of: isBigEndian ? $0.bigEndian : $0.littleEndian, Array.init)
            }
        }
    }

    var lineCount: Int { rawLines.count }

    /// Without its ending. Empty beyond the end of the file.
    func line(_ number: Int) -> [Unicode.Scalar] {
        rawLines.indices.contains(number) ? rawLines[number].filter { $0 != "\n" && $0 != "\r" } : []
    }

    func indentation(ofLine number: Int) -> String {
        String(String.UnicodeScalarView(line(number).prefix { $0 == " " || $0 == "\t" }))
    }

    /// The rest of the position's line.
    func text(from position: Position) -> String {
        String(String.UnicodeScalarView(line(position.line).dropFirst(position.column)))
    }

    /// A line break in `text` is written as the file writes its own.
    mutating func insert(_ text: String, at position: Position) {
        guard rawLines.indices.contains(position.line) else { return }
        let ending = rawLines[0].dropFirst(line(0).count)
        let scalars = text.unicodeScalars.flatMap { $0 == "\n" && !ending.isEmpty ? Array(ending) : [$0] }
        rawLines[position.line].insert(
            contentsOf: scalars, at: min(position.column, line(position.line).count))
        rawLines = Self.lines(of: Array(rawLines.joined()))
    }

    mutating func insert(lines: [String], afterLine number: Int) {
        insert(lines.map { "\n" + $0 }.joined(), at: Position(line: number, column: .max))
    }

    /// There is always a last line without an ending, which is usually empty.
    private static func lines(of scalars: [Unicode.Scalar]) -> [[Unicode.Scalar]] {
        var lines: [[Unicode.Scalar]] = [[]]
        for (index, scalar) in scalars.enumerated() {
            lines[lines.count - 1].append(scalar)
            let isLoneReturn = scalar == "\r" && scalars.dropFirst(index + 1).first != "\n"
            if scalar == "\n" || isLoneReturn { lines.append([]) }
        }
        return lines
    }
}
