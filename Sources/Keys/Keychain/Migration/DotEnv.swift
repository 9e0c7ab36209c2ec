import Support

/// A file of `NAME=value` lines. Values are bytes. One that a shell or a dotenv library would compute, such
/// as `${HOME}/key`, is refused, because its text is not the secret.
struct DotEnv {
    private struct Assignment {
        let setting: NamedValue
        /// The bytes of the file that the assignment's lines take up, with the last line ending.
        let range: Range<Int>
    }

    private let text: [UInt8]
    private var assignments: [Assignment] = []

    init(_ text: [UInt8], from file: FilePath) throws(Problem) {
        self.text = text
        var scanner = ByteScanner(text, from: file)
        while !scanner.rest.isEmpty {
            let start = scanner.offset
            scanner.take(whileAnyOf: blanks)
            let isAssignment = !scanner.rest.isEmpty && !scanner.isAt(anyOf: "#" + lineEndings)
            let setting = isAssignment ? try scanner.assignment() : nil
            scanner.take(untilAnyOf: lineEndings)
            if !scanner.skip("\r\n") { scanner.take(count: 1) }
            if let setting { assignments.append(Assignment(setting: setting, range: start..<scanner.offset)) }
        }
    }

    var settings: [NamedValue] { assignments.map(\.setting) }

    /// The file without the lines that assign to those names. Every other byte stays.
    func text(without names: Set<String>) -> [UInt8] {
        var kept: [UInt8] = []
        var start = 0
        for assignment in assignments where names.contains(assignment.setting.name) {
            kept += text[start..<assignment.range.lowerBound]
            start = assignment.range.upperBound
        }
        return kept + text[start...]
    }
}

private let blanks = " \t"
private let lineEndings = "\r\n"

/// A value as it is being read.
private struct Value {
    /// Why the programs that read the file may get other bytes.
    enum Doubt: String {
        case substitution = "has a $ that a shell would expand"
        case backticks = "is in backticks, which a shell would run"
        case escape = "has a backslash that programs read in different ways"
        case comment = "has a # between quotes, which some programs take for the start of a comment"
        case carriageReturn = "has a carriage return that some programs change"
    }

    var bytes: [UInt8] = []
    var doubt: Doubt?

    /// Adds bytes that neither single quotes nor a backslash protect.
    mutating func append(unprotected text: ArraySlice<UInt8>) {
        bytes += text
        for (byte, next) in zip(text, text.dropFirst()) where byte == UInt8(ascii: "$") {
            let character = Character(Unicode.Scalar(next))
            guard character.isASCII else { continue }
            if character.isLetter || character.isNumber || "_{($'\"".contains(character) {
                doubt = .substitution
            }
        }
    }
}

extension ByteScanner {
    private static let escapes: [String: UInt8] = [
        "\\n": 0x0A, "\\r": 0x0D, "\\t": 0x09, "\\\"": 0x22, "\\$": 0x24, "\\\\": 0x5C,
    ]
    /// After a backslash, these mean something to some programs only.
    private static let disputedEscapes = "abfvux0'`" + lineEndings

    fileprivate mutating func assignment() throws(Problem) -> NamedValue {
        let start = place
        let left = String(validating: take(untilAnyOf: "=" + lineEndings), as: UTF8.self) ?? ""
        let words = left.split(whereSeparator: \.isWhitespace)
        // `NAME+=` and its likes add to a value, or set it only sometimes.
        guard skip("="), let name = words.last.map(String.init),
            words.count == 1 || words.dropLast() == ["export"],
            !["+", "?", ":"].contains(where: name.hasSuffix)
        else {
            throw Problem(
                "this line is not NAME=value, with the name in UTF-8", at: start,
                hint: "mend it, or start it with #")
        }
        let followsBlank = !take(whileAnyOf: blanks).isEmpty
        let value = isAt(anyOf: "\"'`") ? try quotedValue(at: start) : bareValue(followsBlank: followsBlank)
        guard let doubt = value.doubt else {
            return NamedValue(name: name, place: start, value: .success(value.bytes))
        }
        let refusal = Problem(
            "the value of \(name.quoted) \(doubt.rawValue)", at: start,
            hint: "write the secret itself, in single quotes; or name the other values with --only")
        return NamedValue(name: name, place: start, value: .failure(refusal))
    }

    /// A value without quotes ends with its line, or at a `#` that follows a blank.
    private mutating func bareValue(followsBlank: Bool) -> Value {
        var value = Value()
        var gap: ArraySlice<UInt8> = []
        if followsBlank, isAt(anyOf: "#") { return value }
        repeat {
            value.bytes += gap
            value.append(unprotected: take(untilAnyOf: blanks + lineEndings))
            gap = take(whileAnyOf: blanks)
        } while !rest.isEmpty && !isAt(anyOf: "#" + lineEndings)
        if value.bytes.last == UInt8(ascii: "\\") { value.doubt = .escape }
        let hasOpenQuote = "\"'".utf8.contains { quote in !value.bytes.count { $0 == quote }.isMultiple(of: 2)
        }
        if isAt(anyOf: "#"), hasOpenQuote { value.doubt = .comment }
        return value
    }

    private mutating func quotedValue(at start: SourceLine) throws(Problem) -> Value {
        let quote = String(decoding: take(count: 1), as: UTF8.self)
        var value = Value(doubt: quote == "`" ? .backticks : nil)
        while !skip(quote) {
            if rest.isEmpty {
                throw Problem("this value's quote is never closed", at: start, hint: "close it")
            } else if skip("\r\n") {
                value.bytes.append(UInt8(ascii: "\n"))
            } else if skip("\r") {
                value.doubt = .carriageReturn
            } else if quote != "\"" {
                value.bytes += take(untilAnyOf: quote + "\r")
            } else if isAt(anyOf: "\\") {
                takeEscape(into: &value)
            } else {
                value.append(unprotected: take(untilAnyOf: "\"\\\r"))
            }
        }
        let followsBlank = !take(whileAnyOf: blanks).isEmpty
        guard rest.isEmpty || isAt(anyOf: lineEndings) || (followsBlank && isAt(anyOf: "#")) else {
            throw Problem(
                "text follows this value's closing quote", at: start, hint: "put the whole value in one pair")
        }
        return value
    }

    private mutating func takeEscape(into value: inout Value) {
        if let byte = Self.escapes[String(decoding: rest.prefix(2), as: UTF8.self)] {
            take(count: 2)
            value.bytes.append(byte)
        } else {
            value.bytes += take(count: 1)
            if isAt(anyOf: Self.disputedEscapes) { value.doubt = .escape }
        }
    }
}
