import Support

/// One `-----BEGIN …-----` section of a file.
package struct PEMBlock: Sendable {
    package let label: String
    /// Lines such as `DEK-Info: …`, which old encrypted keys carry before their data.
    package let headers: [String]
    package let der: [UInt8]
    /// Where the block begins in its file.
    package let line: Int

    package init(label: String, headers: [String] = [], der: [UInt8], line: Int = 1) {
        self.label = label
        self.headers = headers
        self.der = der
        self.line = line
    }

    package var text: String {
        let encoded = Array(der.base64.utf8)
        let rows = stride(from: 0, to: encoded.count, by: 64).map {
            String(decoding: encoded[$0...].prefix(64), as: UTF8.self)
        }
        let head = ["-----BEGIN \(label)-----"] + (headers.isEmpty ? [] : headers + [""])
        return (head + rows + ["-----END \(label)-----\n"]).joined(separator: "\n")
    }

    /// The blocks in a file, none if it is not PEM. Text around the blocks, indentation, line lengths,
    /// the encoding and the line endings do not matter.
    package static func all(in bytes: [UInt8], from file: FilePath) throws(Problem) -> [PEMBlock] {
        try PEMSection.all(in: bytes, from: file).compactMap { section in
            if case .block(let block) = section { block } else { nil }
        }
    }

    /// From what stands between the BEGIN and END lines. Nil if that is not Base64.
    fileprivate init?(label: String, body: String, line: Int) {
        let rows = Self.unescaped(body).split(separator: "\n")
        let encoded = rows.filter { !$0.contains(":") }.joined().filter { !$0.isWhitespace }
        guard let der = [UInt8](base64: String(encoded)), !der.isEmpty else { return nil }
        let headers = rows.filter { $0.contains(":") }.map(\.trimmed)
        self.init(label: label, headers: headers, der: der, line: line)
    }

    /// Secret stores hand out PEM as the inside of a JSON string, at times escaped twice over.
    private static func unescaped(_ body: String) -> String {
        guard body.utf8.contains(UInt8(ascii: "\\")) else { return body }
        let escapes: KeyValuePairs = [
            #"\\"#: #"\"#, #"\r"#: "", #"\n"#: "\n", #"\/"#: "/", #"\u002B"#: "+", #"\u002b"#: "+",
            #"\u003d"#: "=",
        ]
        return escapes.reduce(body) { $0.replacing($1.key, with: $1.value) }
    }
}

/// A block of a PEM file, or what is left of one that OpenSSL too would pass over.
enum PEMSection {
    case block(PEMBlock)
    case commentedOut(line: Int)
    /// An END line that no BEGIN line leads to.
    case withoutBeginning(line: Int)
    /// What looks like a key or certificate, in Base64 or DER, in the text around the blocks.
    case outsideBlocks(line: Int)

    private static let lineFeed = UInt8(ascii: "\n")

    static func all(in bytes: [UInt8], from file: FilePath) throws(Problem) -> [PEMSection] {
        let text = Array(String(savedText: bytes).utf8)
        var rest = text[...]
        var sections: [PEMSection] = []
        var line = 1
        func advance(to index: Int) {
            line += rest[..<index].count { $0 == lineFeed }
            rest = rest[index...]
        }
        while true {
            let opening = rest.firstRange(of: "-----BEGIN ".utf8)
            if let stray = rest[..<(opening?.lowerBound ?? rest.endIndex)].firstRange(of: "-----END ".utf8) {
                advance(to: stray.upperBound)
                if case .commentedOut = sections.last { continue }
                sections.append(.withoutBeginning(line: line))
                continue
            }
            let isPEM = opening != nil || !sections.isEmpty
            if isPEM, let start = startOfEncodedData(in: rest[..<(opening?.lowerBound ?? rest.endIndex)]) {
                advance(to: start)
                sections.append(.outsideBlocks(line: line))
            }
            guard let opening else { return sections }
            advance(to: opening.upperBound)
            if endsInCommentMark(text[..<opening.lowerBound]) {
                sections.append(.commentedOut(line: line))
                continue
            }
            guard let (block, end) = block(startingWithLabel: rest, line: line) else {
                throw Problem(
                    "this PEM block is damaged or cut short", at: SourceLine(file: file, line: line),
                    hint: "copy it again, from its BEGIN line to its END line")
            }
            sections.append(.block(block))
            advance(to: end)
        }
    }

    private static func block(startingWithLabel text: ArraySlice<UInt8>, line: Int) -> (PEMBlock, end: Int)? {
        guard let labelEnd = text.prefix(69).firstRange(of: "-----".utf8) else { return nil }
        let label = String(decoding: text[..<labelEnd.lowerBound], as: UTF8.self)
        guard let closing = text[labelEnd.upperBound...].firstRange(of: "-----END \(label)-----".utf8) else {
            return nil
        }
        let body = String(decoding: text[labelEnd.upperBound..<closing.lowerBound], as: UTF8.self)
        return PEMBlock(label: label, body: body, line: line).map { ($0, closing.upperBound) }
    }

    /// Where text that should be only notes holds DER, or a line of Base64 that decodes to DER or PEM.
    private static func startOfEncodedData(in notes: ArraySlice<UInt8>) -> Int? {
        // Every key and certificate has an object identifier, and no text has that tag's byte.
        let objectIdentifierTag: UInt8 = 0x06
        if let tag = notes.firstIndex(of: objectIdentifierTag) { return tag }
        var rest = notes
        while let start = rest.firstIndex(where: isBase64) {
            let word = rest[start...].prefix(while: isBase64)
            // In Base64 a DER sequence begins with "M", and a row of dashes with "LS0t".
            if word.count >= 60, word.starts(with: "M".utf8) || word.starts(with: "LS0t".utf8) {
                return start
            }
            rest = rest[word.endIndex...]
        }
        return nil
    }

    private static func isBase64(_ byte: UInt8) -> Bool {
        switch Unicode.Scalar(byte) {
        case "A"..."Z", "a"..."z", "0"..."9", "+", "/": true
        default: false
        }
    }

    /// Whether the last line so far holds comment marks, and nothing else.
    private static func endsInCommentMark(_ text: ArraySlice<UInt8>) -> Bool {
        let marks = text.reversed().prefix(80).prefix { $0 != lineFeed }.filter { !" \t".utf8.contains($0) }
        return !marks.isEmpty && marks.allSatisfy { "#;/".utf8.contains($0) }
    }
}
