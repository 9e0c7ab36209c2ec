import PKI
import Support

extension SavedText {
    /// What encloses one pin in each foreign format. The longer of the two that property lists have comes first.
    private static var enclosures: [(start: String, end: String)] {
        [("<pin ", "</pin>"), ("<dict>", "</dict>"), ("<string>", "</string>"), ("pin-sha256", ";")]
    }

    /// Adds a pin to an Android, Apple or header file, as a copy of the element that holds one of `siblings`.
    /// The search for that begins at `line`, counted from 1.
    mutating func add(_ pin: Pin, besideOneOf siblings: [Pin], from line: Int) {
        let lines = (0..<lineCount).map { text(from: Position(line: $0, column: 0)) }
        let whole = lines.joined(separator: "\n")
        let offset = lines.prefix(max(0, line - 1)).map { $0.utf8.count + 1 }.reduce(0, +)
        let searched = whole[whole.utf8.index(whole.startIndex, offsetBy: min(offset, whole.utf8.count))...]
        let found = siblings.compactMap { searched.firstRange(of: $0.digest.base64) }
        guard let sibling = found.min(by: { $0.lowerBound < $1.lowerBound }),
            let element = Self.element(around: sibling, in: whole)
        else { return }
        let copy =
            whole[element.lowerBound..<sibling.lowerBound] + pin.digest.base64
            + whole[sibling.upperBound..<element.upperBound]
        let before = whole[..<element.lowerBound].split(separator: "\n", omittingEmptySubsequences: false)
        let lead = before.last ?? ""
        let separator = lead.allSatisfy(\.isWhitespace) ? "\n\(lead)" : " "
        let terminator = copy.hasPrefix("<") || copy.hasSuffix(";") ? "" : ";"
        insert(
            "\(copy)\(terminator)\(separator)",
            at: Position(line: before.count - 1, column: lead.unicodeScalars.count))
    }

    private static func element(around pin: Range<String.Index>, in text: String) -> Range<String.Index>? {
        let before = text[..<pin.lowerBound].suffix(300)
        let after = text[pin.upperBound...].prefix(300)
        for (opening, closing) in enclosures {
            guard let start = before.ranges(of: opening).last?.lowerBound, !before[start...].contains(closing)
            else { continue }
            // Only Apple's own format gives each pin a dictionary to itself.
            if opening == "<dict>", !before[start...].contains("SPKI-SHA256-BASE64") { continue }
            if opening == "pin-sha256" { return start..<after.prefix { $0 != ";" && $0 != "\n" }.endIndex }
            if let end = after.firstRange(of: closing)?.upperBound { return start..<end }
        }
        return nil
    }
}
