import FoundationEssentials
import Support

/// The values in a .env file, a JSON file or a property list. Nested names are joined with dots.
package struct SettingsFile {
    package let values: [String: [UInt8]]
    /// Only this format can be written back with some values taken out.
    package let dotEnv: DotEnv?

    package init(_ bytes: [UInt8], from file: FilePath) throws(Problem) {
        let text = String(savedText: bytes)
        let opening = text.first { !$0.isWhitespace }
        let isBinary = bytes.starts(with: "bplist".utf8)
        guard isBinary || opening == "<" || opening == "{" || opening == "[" else {
            let parsed = try DotEnv(text, from: file)
            values = Dictionary(parsed.assignments.map { ($0.name, Array($0.value.utf8)) }) { _, last in last
            }
            dotEnv = parsed
            return
        }
        let isJSON = !isBinary && opening != "<"
        let collector = Collector(file: file, isJSON: isJSON)
        do {
            if isJSON {
                _ = try JSONDecoder().decode(Tree.self, from: Data(text.utf8), configuration: collector)
            } else {
                _ = try PropertyListDecoder().decode(Tree.self, from: Data(bytes), configuration: collector)
            }
        } catch {
            // The decoders' own errors can quote the file.
            throw error as? Problem
                ?? Problem(
                    "this is not valid \(isJSON ? "JSON" : "as a property list")", at: SourceLine(file: file),
                    hint: isJSON ? "`python3 -m json.tool` shows where" : "`plutil -lint` shows where")
        }
        (values, dotEnv) = (collector.values, nil)
    }
}

private final class Collector {
    let file: FilePath
    let isJSON: Bool
    var values: [String: [UInt8]] = [:]
    var size = 0

    init(file: FilePath, isJSON: Bool) {
        self.file = file
        self.isJSON = isJSON
    }

    /// A binary property list can refer to one part many times over, so its size says little.
    func spend(_ bytes: Int) throws(Problem) {
        size += 1024 + bytes
        guard size > 20 << 20 else { return }
        throw Problem("the file holds too many values", at: SourceLine(file: file), hint: "split it up")
    }
}

private struct Tree: DecodableWithConfiguration {
    private struct Name: CodingKey {
        let stringValue: String
        var intValue: Int? { nil }

        init(stringValue: String) { self.stringValue = stringValue }
        init?(intValue: Int) { nil }
    }

    init(from decoder: any Decoder, configuration collector: Collector) throws {
        try Self.walk(decoder, path: [], into: collector)
    }

    private static func walk(_ decoder: any Decoder, path: [String], into collector: Collector) throws {
        try collector.spend(path.count > 32 ? .max / 2 : 0)
        if let map = try? decoder.container(keyedBy: Name.self) {
            for name in map.allKeys {
                try walk(map.superDecoder(forKey: name), path: path + [name.stringValue], into: collector)
            }
        } else if var list = try? decoder.unkeyedContainer() {
            while !list.isAtEnd {
                let index = String(list.currentIndex)
                try walk(list.superDecoder(), path: path + [index], into: collector)
            }
        } else if let value = try scalar(in: decoder.singleValueContainer(), isJSON: collector.isJSON) {
            try collector.spend(value.count)
            let name = path.joined(separator: ".")
            guard collector.values.updateValue(value, forKey: name) == nil else {
                throw Problem(
                    "two values would both be named \(name.quoted)", at: SourceLine(file: collector.file),
                    hint: "rename one")
            }
        }
    }

    /// Nil for a null.
    private static func scalar(in value: any SingleValueDecodingContainer, isJSON: Bool) throws -> [UInt8]? {
        if value.decodeNil() { return nil }
        if let text = try? value.decode(String.self) { return Array(text.utf8) }
        if let flag = try? value.decode(Bool.self) { return Array("\(flag)".utf8) }
        if isJSON { return Array(try value.decode(Decimal.self).description.utf8) }
        if let number = try? value.decode(Int.self) { return Array("\(number)".utf8) }
        if let number = try? value.decode(Double.self) { return Array("\(number)".utf8) }
        if let data = try? value.decode(Data.self) { return Array(data) }
        let seconds = try value.decode(Date.self).timeIntervalSince1970.rounded(.down)
        guard let whole = Int(exactly: seconds), whole.magnitude < 1 << 40 else { throw Malformed() }
        return Array(Timestamp(seconds: whole).description.utf8)
    }
}
