import FoundationEssentials
import Support

/// A JSON object or a form from an authorization server. It is read leniently, because servers send numbers
/// as strings, and a string in place of a list.
struct Members: Sendable {
    private enum Value: Decodable, Sendable {
        case text(String)
        case number(Double)
        case flag(Bool)
        case list([Value])
        case object([String: Value])
        case other

        private static let depthLimit = 4

        init(from decoder: any Decoder) throws {
            let value = try decoder.singleValueContainer()
            let mayNest = decoder.codingPath.count < Self.depthLimit
            self =
                if let text = try? value.decode(String.self) {
                    .text(text)
                } else if let number = try? value.decode(Double.self) {
                    .number(number)
                } else if let flag = try? value.decode(Bool.self) {
                    .flag(flag)
                } else if mayNest, let list = try? value.decode([Value].self) {
                    .list(list)
                } else if mayNest, let members = try? value.decode([String: Value].self) {
                    .object(members)
                } else {
                    .other
                }
        }

        var text: String? {
            if case .text(let text) = self, !text.isEmpty { text } else { nil }
        }
    }

    private let values: [String: Value]

    private init(_ values: [String: Value]) { self.values = values }

    init?(json bytes: [UInt8]) {
        let json = Data(bytes)
        guard let values = try? JSONDecoder().decode([String: Value].self, from: json) else { return nil }
        self.values = values
    }

    init(form fields: [FormField]) {
        values = Dictionary(fields.map { ($0.name, .text($0.value)) }) { first, _ in first }
    }

    /// The member's text. Nil if it is absent, empty or not a string.
    subscript(name: String) -> String? { values[name]?.text }

    /// A list of strings. A single string counts as a list of one.
    func texts(_ name: String) -> [String] {
        if case .list(let items)? = values[name] {
            items.compactMap(\.text)
        } else {
            self[name].map { [$0] } ?? []
        }
    }

    /// A positive number of seconds, which may be written as a string.
    func seconds(_ name: String) -> Duration? {
        let number =
            if case .number(let number)? = values[name] { number } else {
                self[name].flatMap { Double($0.trimmed) }
            }
        guard let number, number > 0 else { return nil }
        return .milliseconds(Int64(min(number, 1e11) * 1000))
    }

    func time(_ name: String) -> Timestamp? { seconds(name).map { Timestamp(seconds: 0) + $0 } }

    func isTrue(_ name: String) -> Bool {
        if case .flag(let flag)? = values[name] { flag } else { self[name] == "true" }
    }

    func object(_ name: String) -> Members? {
        if case .object(let members)? = values[name] { Members(members) } else { nil }
    }
}
