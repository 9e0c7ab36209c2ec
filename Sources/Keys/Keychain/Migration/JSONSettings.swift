import FoundationEssentials
import Support

/// Reads the values in a JSON file. `JSONDecoder` is used only for strings, because it hides a repeated key
/// and does not keep a number's digits.
struct JSONSettings {
    private static let whitespace = " \t\r\n"

    private var scanner: ByteScanner
    private var settings = NestedSettings()
    private let stringDecoder = JSONDecoder()

    static func all(in text: [UInt8], from file: FilePath) throws(Problem) -> [NamedValue] {
        var reader = JSONSettings(scanner: ByteScanner(text, from: file))
        try reader.readValue(under: [])
        reader.scanner.take(whileAnyOf: whitespace)
        guard reader.scanner.rest.isEmpty else { throw reader.invalid }
        return reader.settings.all
    }

    private init(scanner: ByteScanner) { self.scanner = scanner }

    private var invalid: Problem {
        Problem("this is not valid JSON in UTF-8", at: scanner.place, hint: "`python3 -m json.tool` says why")
    }

    private mutating func readValue(under path: [String]) throws(Problem) {
        try settings.enter(path, at: scanner.place)
        if skip("{") { return try readObject(under: path) }
        if skip("[") { return try readArray(under: path) }
        if skip("null") { return }
        let value = scanner.isAt(anyOf: "\"") ? Array(try readString().utf8) : try readLiteral()
        try settings.add(.success(value), under: path, at: scanner.place)
    }

    private mutating func readObject(under path: [String]) throws(Problem) {
        var keys: Set<String> = []
        while !skip("}") {
            let key = try readString()
            guard keys.insert(key).inserted else { throw NestedSettings.repeatedKey(key, at: scanner.place) }
            guard skip(":") else { throw invalid }
            try readValue(under: path + [key])
            guard skip(",") || scanner.isAt(anyOf: "}") else { throw invalid }
        }
    }

    private mutating func readArray(under path: [String]) throws(Problem) {
        var index = 0
        while !skip("]") {
            try readValue(under: path + [String(index)])
            index += 1
            guard skip(",") || scanner.isAt(anyOf: "]") else { throw invalid }
        }
    }

    private mutating func readString() throws(Problem) -> String {
        let start = scanner.rest
        guard scanner.skip("\"") else { throw invalid }
        scanner.take(untilAnyOf: "\"\\\n")
        while scanner.skip("\\") {
            scanner.take(count: 1)
            scanner.take(untilAnyOf: "\"\\\n")
        }
        guard scanner.skip("\""), let written = String(validating: start[..<scanner.offset], as: UTF8.self),
            let text = try? stringDecoder.decode(String.self, from: Data(written.utf8))
        else { throw invalid }
        return text
    }

    /// A number or a Boolean, as it is written.
    private mutating func readLiteral() throws(Problem) -> [UInt8] {
        let written = scanner.take(untilAnyOf: ",]}" + Self.whitespace)
        let literal = /true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?/
        guard String(decoding: written, as: UTF8.self).wholeMatch(of: literal) != nil else { throw invalid }
        return Array(written)
    }

    /// Passes over any whitespace, and then takes `token` if it comes next.
    private mutating func skip(_ token: String) -> Bool {
        scanner.take(whileAnyOf: Self.whitespace)
        return scanner.skip(token)
    }
}
