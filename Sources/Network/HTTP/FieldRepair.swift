import Support

/// How much is overlooked in a message.
package enum Strictness: Sendable {
    /// For requests, which can be refused before anything has been done.
    case strict
    /// For responses. The origin has acted already, so what is merely untidy is repaired.
    case repairing
}

/// Rewrites an untidy response so that the strict parser takes it. Lines get CRLF, folds are joined, control
/// characters become spaces, and a line that is no field is dropped. Nothing that frames the message is
/// repaired, since a guess there could hand one caller a part of another's response.
enum FieldRepair {
    typealias Text = ArraySlice<UInt8>

    private static let framingNames = ["Content-Length", "Transfer-Encoding"]
    private static let colon = UInt8(ascii: ":")

    static func head(_ section: Bytes) throws(MessageError) -> [UInt8] {
        let lines = lines(of: section)
        guard let statusLine = lines.first, statusLine.starts(with: "HTTP/".utf8) else {
            throw MessageError("the first line is not HTTP")
        }
        try refuseFraming(hiddenIn: statusLine)
        let words = withoutControls(statusLine).split(maxSplits: 2, whereSeparator: \.isBlank)
        var text = Array(words.joined(separator: [0x20]))
        text.add("\r\n")
        text += try fields(in: lines.dropFirst())
        return text
    }

    static func trailers(_ section: Bytes) throws(MessageError) -> [UInt8] {
        try fields(in: lines(of: section)[...])
    }

    /// Nil for a field whose name is beyond repair.
    static func field(name: Text, value: Text) throws(MessageError) -> (name: Text, value: Text)? {
        let trimmed = name.withoutBlanks
        let isToken = !trimmed.isEmpty && trimmed.allSatisfy(\.isTokenCharacter)
        let isTidy = isToken && trimmed == name && value.allSatisfy(\.isFieldCharacter)
        if !isTidy, let framing = framingName(resembling: name) { throw doubt(about: framing) }
        return isToken ? (trimmed, withoutControls(value).withoutBlanks) : nil
    }

    /// Whether any line ends in LF alone.
    static func hasBareLineFeed(_ section: Bytes) -> Bool {
        zip(section, section.dropFirst()).contains { $0 != 0x0D && $1 == 0x0A }
    }

    private static func lines(of section: Bytes) -> [Text] {
        Array(section).split(separator: 0x0A, omittingEmptySubsequences: false)
            .map { $0.last == 0x0D ? $0.dropLast() : $0 }
            .prefix { !$0.isEmpty }
    }

    private static func fields(in lines: ArraySlice<Text>) throws(MessageError) -> [UInt8] {
        var text: [UInt8] = []
        for line in try unfolded(lines) {
            guard let split = line.firstIndex(of: colon) else {
                let firstWord = line.prefix { !$0.isBlank }
                if let framing = framingName(resembling: firstWord) { throw doubt(about: framing) }
                continue
            }
            guard let (name, value) = try field(name: line[..<split], value: line[(split + 1)...]) else {
                continue
            }
            text += name
            text.add(": ")
            text += value
            text.add("\r\n")
        }
        text.add("\r\n")
        return text
    }

    /// Joins each folded line to the one before. One that follows no field is dropped.
    private static func unfolded(_ lines: ArraySlice<Text>) throws(MessageError) -> [Text] {
        var joined: [Text] = []
        var openFraming: String?
        for line in lines {
            // Some clients take such a line for the end of the head.
            guard line.first != 0x0D else { throw MessageError("a header line begins with CR") }
            try refuseFraming(hiddenIn: line)
            guard line.first?.isBlank == true else {
                joined.append(Array(line)[...])
                openFraming = framingName(beginning: line)
                continue
            }
            if let framing = openFraming ?? framingName(beginning: line) { throw doubt(about: framing) }
            guard !joined.isEmpty else { continue }
            joined[joined.count - 1].append(0x20)
            joined[joined.count - 1] += line.withoutBlanks
        }
        return joined
    }

    /// Some clients begin a new line at a CR alone.
    private static func refuseFraming(hiddenIn line: Text) throws(MessageError) {
        for piece in line.split(separator: 0x0D).dropFirst() {
            if let framing = framingName(beginning: piece) { throw doubt(about: framing) }
        }
    }

    private static func framingName(beginning line: Text) -> String? {
        line.firstIndex(of: colon).flatMap { framingName(resembling: line[..<$0]) }
    }

    /// The framing field that the name would be, were its stray characters left out.
    private static func framingName(resembling name: Text) -> String? {
        let kept = name.filter(\.isTokenCharacter).map(\.asciiLowercased)
        return framingNames.first { kept.elementsEqual($0.utf8.lazy.map(\.asciiLowercased)) }
    }

    private static func doubt(about name: String) -> MessageError {
        MessageError("\(name) is folded or has a stray character, which leaves the body's length in doubt")
    }

    private static func withoutControls(_ text: Text) -> Text {
        text.map { $0.isFieldCharacter ? $0 : 0x20 }[...]
    }
}
