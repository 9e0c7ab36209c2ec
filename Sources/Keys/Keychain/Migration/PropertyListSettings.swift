import FoundationEssentials
import Support

/// Reads the values in a property list.
final class PropertyListSettings {
    private struct Root: DecodableWithConfiguration {
        init(from decoder: any Decoder, configuration reader: PropertyListSettings) throws {
            try reader.read(decoder, under: [], at: SourceLine(file: reader.file))
        }
    }

    private struct Name: CodingKey {
        let stringValue: String
        var intValue: Int? { nil }

        init(stringValue: String) { self.stringValue = stringValue }
        init?(intValue: Int) { nil }
    }

    private struct Key {
        let text: String
        let place: SourceLine
    }

    private let file: FilePath
    private var settings = NestedSettings()
    /// The line of each key in an XML file, by the key's number.
    private var keyLines: [Int] = []

    static func all(inBinary bytes: [UInt8], from file: FilePath) throws(Problem) -> [NamedValue] {
        try PropertyListSettings(file: file).decode(bytes)
    }

    static func all(inXML text: [UInt8], from file: FilePath) throws(Problem) -> [NamedValue] {
        let reader = PropertyListSettings(file: file)
        return try reader.decode(reader.prepare(xml: text))
    }

    private init(file: FilePath) { self.file = file }

    /// `PropertyListDecoder` hides a repeated key and does not keep a number's digits. So each key gets a
    /// number of its own in front, as in `<key>7:password</key>`, and each number becomes a string.
    private func prepare(xml: [UInt8]) throws(Problem) -> [UInt8] {
        var scanner = ByteScanner(xml, from: file)
        var prepared: [UInt8] = []
        while !scanner.rest.isEmpty {
            prepared += scanner.take(untilAnyOf: "<")
            if scanner.rest.starts(with: "<!--".utf8) {
                prepared += scanner.take(through: "-->")
                continue
            }
            if scanner.rest.starts(with: "<![CDATA[".utf8) {
                prepared += scanner.take(through: "]]>")
                continue
            }
            let tag = scanner.take(through: ">")
            switch String(decoding: tag.dropFirst().prefix { !" \t\r\n>".utf8.contains($0) }, as: UTF8.self) {
            case "key":
                prepared += tag + "\(keyLines.count):".utf8
                keyLines.append(scanner.line)
            case "integer", "real":
                let digits = String(decoding: scanner.take(untilAnyOf: "<"), as: UTF8.self).trimmed
                prepared += "<string>\(digits)".utf8
            case "/integer", "/real": prepared += "</string>".utf8
            case "data":
                // The decoder would skip what is not base64, and give other bytes.
                let encoded = scanner.take(untilAnyOf: "<").filter { !" \t\r\n".utf8.contains($0) }
                guard Data(base64Encoded: Data(encoded)) != nil else {
                    throw Problem("this <data> is not base64", at: scanner.place, hint: "copy it again")
                }
                prepared += tag + encoded
            default: prepared += tag
            }
        }
        return prepared
    }

    private func decode(_ bytes: [UInt8]) throws(Problem) -> [NamedValue] {
        do {
            _ = try PropertyListDecoder().decode(Root.self, from: Data(bytes), configuration: self)
        } catch {
            // The decoder's own errors can quote the file.
            throw error as? Problem
                ?? Problem(
                    "this is not valid as a property list", at: SourceLine(file: file),
                    hint: "`plutil -lint` shows where")
        }
        return settings.all
    }

    private func read(_ decoder: any Decoder, under path: [String], at place: SourceLine) throws {
        try settings.enter(path, at: place)
        if let map = try? decoder.container(keyedBy: Name.self) {
            var seen: Set<String> = []
            let members = map.allKeys.map { (name: $0, key: key(named: $0)) }
            for (name, key) in members.sorted(by: { $0.key.place.line ?? 0 < $1.key.place.line ?? 0 }) {
                guard seen.insert(key.text).inserted else {
                    throw NestedSettings.repeatedKey(key.text, at: key.place)
                }
                try read(map.superDecoder(forKey: name), under: path + [key.text], at: key.place)
            }
        } else if var list = try? decoder.unkeyedContainer() {
            while !list.isAtEnd {
                let index = String(list.currentIndex)
                try read(list.superDecoder(), under: path + [index], at: place)
            }
        } else {
            let value = try decoder.singleValueContainer()
            // The decoder takes the string `$null` for no value at all.
            let null = Problem(
                "\(path.joined(separator: ".").quoted) is either null or the text $null", at: place,
                hint: "store it with `pingate keychain set`, and name the other values with --only")
            try settings.add(
                value.decodeNil() ? .failure(null) : .success(Self.bytes(in: value)), under: path, at: place)
        }
    }

    /// Takes off the number that `prepare` put in front.
    private func key(named name: Name) -> Key {
        let bytes = name.stringValue.utf8
        let digits = bytes.prefix { $0 != UInt8(ascii: ":") }
        guard let number = Int(String(decoding: digits, as: UTF8.self)), keyLines.indices.contains(number)
        else {
            return Key(text: name.stringValue, place: SourceLine(file: file))
        }
        return Key(
            text: String(decoding: bytes.dropFirst(digits.count + 1), as: UTF8.self),
            place: SourceLine(file: file, line: keyLines[number]))
    }

    private static func bytes(in value: any SingleValueDecodingContainer) throws -> [UInt8] {
        if let text = try? value.decode(String.self) { return Array(text.utf8) }
        if let flag = try? value.decode(Bool.self) { return Array("\(flag)".utf8) }
        if let number = try? value.decode(Int.self) { return Array("\(number)".utf8) }
        if let number = try? value.decode(UInt64.self) { return Array("\(number)".utf8) }
        if let number = try? value.decode(Double.self) { return Array("\(number)".utf8) }
        if let data = try? value.decode(Data.self) { return Array(data) }
        let seconds = try value.decode(Date.self).timeIntervalSince1970.rounded(.down)
        guard let whole = Int(exactly: seconds), whole.magnitude < 1 << 40 else { throw Malformed() }
        return Array(Timestamp(seconds: whole).description.utf8)
    }
}
