import Support

/// Reads a file's bytes from first to last, and counts its lines.
struct ByteScanner {
    private(set) var rest: ArraySlice<UInt8>
    private(set) var line = 1
    private let file: FilePath

    init(_ bytes: [UInt8], from file: FilePath) {
        rest = bytes[...]
        self.file = file
    }

    var place: SourceLine { SourceLine(file: file, line: line) }
    var offset: Int { rest.startIndex }

    /// Whether the next byte is one of these ASCII characters.
    func isAt(anyOf characters: String) -> Bool { rest.first.map(characters.utf8.contains) ?? false }

    @discardableResult
    mutating func take(count: Int) -> ArraySlice<UInt8> {
        let taken = rest.prefix(count)
        while rest.startIndex < taken.endIndex, let byte = rest.popFirst() {
            let isLoneReturn = byte == UInt8(ascii: "\r") && rest.first != UInt8(ascii: "\n")
            if byte == UInt8(ascii: "\n") || isLoneReturn { line += 1 }
        }
        return taken
    }

    /// Takes `text` if it comes next.
    mutating func skip(_ text: String) -> Bool {
        guard rest.starts(with: text.utf8) else { return false }
        take(count: text.utf8.count)
        return true
    }

    @discardableResult
    mutating func take(whileAnyOf characters: String) -> ArraySlice<UInt8> {
        take(count: rest.prefix(while: characters.utf8.contains).count)
    }

    @discardableResult
    mutating func take(untilAnyOf characters: String) -> ArraySlice<UInt8> {
        take(count: rest.prefix { !characters.utf8.contains($0) }.count)
    }

    /// Takes everything up to and including `text`, or to the end of the file.
    mutating func take(through text: String) -> ArraySlice<UInt8> {
        take(count: (rest.firstRange(of: text.utf8)?.upperBound ?? rest.endIndex) - offset)
    }
}
