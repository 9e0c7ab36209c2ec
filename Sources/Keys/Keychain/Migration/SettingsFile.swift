import FoundationEssentials
import Support

/// The values in a .env file, a JSON file or a property list. A value is given exactly, or refused.
package struct SettingsFile {
    /// What is left of the file when some of its values are taken out.
    package enum Remainder: Equatable {
        case nothing
        case contents([UInt8])
        /// Other values, in a format that cannot be written back.
        case inseparable
    }

    private let settings: [NamedValue]
    private let dotEnv: DotEnv?
    private let mark: ByteOrderMark

    package init(_ bytes: [UInt8], from file: FilePath) throws(Problem) {
        mark = ByteOrderMark(at: bytes)
        if bytes.starts(with: "bplist".utf8) {
            settings = try PropertyListSettings.all(inBinary: bytes, from: file)
            dotEnv = nil
            return
        }
        guard let text = mark.decode(bytes), !text.contains(0) else {
            throw Problem(
                "the file is not text, or its encoding is not marked", at: SourceLine(file: file),
                hint: "save it as UTF-8")
        }
        switch text.first(where: { !" \t\r\n".utf8.contains($0) }) {
        case UInt8(ascii: "<"):
            // The mark overrides the encoding that the XML declares, which it may no longer have.
            let xml = mark == .absent ? text : ByteOrderMark.utf8.bytes + text
            settings = try PropertyListSettings.all(inXML: xml, from: file)
            dotEnv = nil
        case UInt8(ascii: "{"), UInt8(ascii: "["):
            settings = try JSONSettings.all(in: text, from: file)
            dotEnv = nil
        default:
            let parsed = try DotEnv(text, from: file)
            settings = parsed.settings
            dotEnv = parsed
        }
    }

    /// The values with those names, or all of them if `only` is empty. Of the assignments to one name in a
    /// .env file the last counts, as it does for a shell.
    package func values(only: Set<String> = []) throws(Problem) -> (
        values: [String: [UInt8]], warnings: [Problem]
    ) {
        var latest: [String: NamedValue] = [:]
        var warnings: [Problem] = []
        let wanted = settings.filter { only.isEmpty || only.contains($0.name) }
        for setting in wanted {
            guard !setting.name.isEmpty else {
                throw Problem("a value has no name", at: setting.place, hint: "give it a key")
            }
            guard let earlier = latest.updateValue(setting, forKey: setting.name) else { continue }
            // Swift's strings are equal when Unicode deems them equivalent, which a shell's names are not.
            guard earlier.name.utf8.elementsEqual(setting.name.utf8) else {
                throw Problem(
                    "two names both read as \(setting.name.quoted)", at: setting.place, hint: "rename one")
            }
            guard earlier.value != setting.value else { continue }
            warnings.append(
                Problem(
                    "\(setting.name.quoted) is set again here, so its value at \(earlier.place) is not stored",
                    at: setting.place, hint: "check that the later value is the one in use"))
        }
        var values: [String: [UInt8]] = [:]
        for setting in wanted where latest[setting.name]?.place == setting.place {
            values[setting.name] = try setting.value.get()
        }
        return (values, warnings)
    }

    package func remainder(without names: Set<String>) -> Remainder {
        if settings.allSatisfy({ names.contains($0.name) }) { return .nothing }
        guard let text = dotEnv?.text(without: names), let saved = mark.encode(text) else {
            return .inseparable
        }
        return .contents(saved)
    }
}

/// What a file says of its own encoding. Nothing is guessed: without a mark, its bytes stay as they are.
private enum ByteOrderMark: CaseIterable {
    case utf8, utf16LittleEndian, utf16BigEndian, absent

    init(at start: [UInt8]) { self = Self.allCases.first { start.starts(with: $0.bytes) } ?? .absent }

    var bytes: [UInt8] {
        switch self {
        case .utf8: [0xEF, 0xBB, 0xBF]
        case .utf16LittleEndian: [0xFF, 0xFE]
        case .utf16BigEndian: [0xFE, 0xFF]
        case .absent: []
        }
    }

    /// What follows the mark, with UTF-16 turned into UTF-8. Nil if that would lose anything.
    func decode(_ file: [UInt8]) -> [UInt8]? {
        let rest = Array(file.dropFirst(bytes.count))
        guard let utf16 else { return rest }
        guard let text = String(bytes: rest, encoding: utf16).map({ Array($0.utf8) }) else { return nil }
        return encode(text) == file ? text : nil
    }

    func encode(_ text: [UInt8]) -> [UInt8]? {
        guard let utf16 else { return bytes + text }
        return String(decoding: text, as: UTF8.self).data(using: utf16).map { bytes + $0 }
    }

    private var utf16: String.Encoding? {
        switch self {
        case .utf16LittleEndian: .utf16LittleEndian
        case .utf16BigEndian: .utf16BigEndian
        case .utf8, .absent: nil
        }
    }
}
