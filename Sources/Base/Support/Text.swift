extension String {
    /// Text as editors save it: UTF-8 or UTF-16, with or without a byte order mark, with any line
    /// ending. Lines end in LF afterwards. Other 8-bit text is read as Latin-1.
    ///
    /// This guesses, so it is only for the configuration and the pin, PEM and other files that it names.
    /// A secret or a reply from the network stays bytes, or is UTF-8.
    package init(savedText bytes: [UInt8]) {
        let marked = bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF])
        var text: String
        if marked || (bytes.count >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
            let high = bytes[0] == 0xFE || bytes[0] == 0 ? 0 : 1
            let units = stride(from: 0, to: bytes.count - 1, by: 2).map {
                UInt16(bytes[$0 + high]) << 8 | UInt16(bytes[$0 + 1 - high])
            }
            text = String(decoding: units, as: UTF16.self)
        } else {
            text =
                String(validating: bytes, as: UTF8.self)
                ?? String(String.UnicodeScalarView(bytes.map(Unicode.Scalar.init)))
        }
        if text.unicodeScalars.first == "\u{FEFF}" { text.unicodeScalars.removeFirst() }
        self = text.utf8.contains(0x0D) ? String(text.map { $0 == "\r\n" || $0 == "\r" ? "\n" : $0 }) : text
    }

    /// Makes outside text safe on a terminal or in a line of output: whatever could move the cursor,
    /// break the line or reorder it is spelled out.
    package var printable: String {
        guard unicodeScalars.contains(where: \.isInvisibleControl) else { return self }
        return unicodeScalars.map { $0.isInvisibleControl ? $0.escaped(asASCII: true) : String($0) }.joined()
    }

    /// Outside text as it appears inside a message: in quotes, printable, and of a bounded length.
    package var quoted: String {
        let start = String(unicodeScalars.prefix(100))
        return "\"\(start.printable)\(start.utf8.count < utf8.count ? "…" : "")\""
    }

    /// Splits at each `separator`, as a kernel or a server does, and drops empty pieces. `split` would miss one
    /// that is followed by an accent, since the two make one `Character`.
    package func pieces(between separator: Unicode.Scalar) -> [String] {
        unicodeScalars.split(separator: separator).map(String.init)
    }

    /// A URL or a path, up to its first question mark.
    package var withoutQuery: String { String(unicodeScalars.prefix { $0 != "?" }) }

    /// The candidate that this is most likely a misspelling of, if any is close.
    package func nearest(among candidates: some Sequence<String>) -> String? {
        guard utf8.count <= 64 else { return nil }
        let typed = Array(lowercased().utf8)
        return candidates.map { (text: $0, distance: editDistance(typed, Array($0.lowercased().utf8))) }
            .filter { $0.distance <= Swift.max(2, $0.text.utf8.count / 3) }
            .min { $0.distance < $1.distance }?.text
    }
}

extension StringProtocol {
    package var trimmed: String {
        guard let first = firstIndex(where: { !$0.isWhitespace }),
            let last = lastIndex(where: { !$0.isWhitespace })
        else { return "" }
        return String(self[first...last])
    }
}

extension Unicode.Scalar {
    var isInvisibleControl: Bool {
        if isASCII { return value < 0x20 || value == 0x7F }
        return [.control, .format, .lineSeparator, .paragraphSeparator].contains(properties.generalCategory)
    }
}

/// Levenshtein's distance: how many bytes must be inserted, removed or replaced.
private func editDistance(_ left: [UInt8], _ right: [UInt8]) -> Int {
    var row = Array(0...right.count)
    for (index, byte) in left.enumerated() {
        var next = [index + 1]
        for column in right.indices {
            let replaced = row[column] + (byte == right[column] ? 0 : 1)
            next.append(min(replaced, row[column + 1] + 1, next[column] + 1))
        }
        row = next
    }
    return row[right.count]
}
