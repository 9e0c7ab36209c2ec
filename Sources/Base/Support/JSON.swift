/// JSON for output. Unlike `JSONEncoder`, it keeps the order of fields and writes absent ones as null.
package enum JSON: Sendable {
    case null
    case bool(Bool)
    case integer(Int64)
    case string(String)
    case array([JSON])
    case object([(name: String, value: JSON)])

    /// The value on one line.
    package var text: String {
        switch self {
        case .null: "null"
        case .bool(let value): String(value)
        case .integer(let value): String(value)
        case .string(let value): Self.quote(value)
        case .array(let items): "[" + items.map(\.text).joined(separator: ",") + "]"
        case .object(let fields):
            "{" + fields.map { Self.quote($0.name) + ":" + $0.value.text }.joined(separator: ",") + "}"
        }
    }

    private static func quote(_ value: String) -> String {
        var result = "\""
        for scalar in value.unicodeScalars {
            switch scalar {
            case "\"", "\\": result += "\\\(scalar)"
            case "\n": result += "\\n"
            case _ where scalar.isInvisibleControl:
                for unit in scalar.utf16 { result += "\\u" + [UInt8(unit >> 8), UInt8(unit & 0xFF)].hex }
            default: result.unicodeScalars.append(scalar)
            }
        }
        return result + "\""
    }
}

package protocol JSONRepresentable {
    var json: JSON { get }
}

/// A value that appears in JSON as its description.
package protocol JSONString: JSONRepresentable, CustomStringConvertible {}

extension JSONString {
    package var json: JSON { .string(description) }
}

extension JSON: JSONRepresentable, ExpressibleByDictionaryLiteral {
    package var json: JSON { self }

    package init(dictionaryLiteral fields: (String, any JSONRepresentable)...) {
        self = .object(fields.map { ($0.0, $0.1.json) })
    }
}

extension String: JSONString {}
extension FilePath: JSONString {}
extension SourceLine: JSONString {}

extension Bool: JSONRepresentable {
    package var json: JSON { .bool(self) }
}

extension Int: JSONRepresentable {
    package var json: JSON { .integer(Int64(self)) }
}

extension Optional: JSONRepresentable where Wrapped: JSONRepresentable {
    package var json: JSON { self?.json ?? .null }
}

extension Array: JSONRepresentable where Element: JSONRepresentable {
    package var json: JSON { .array(map(\.json)) }
}
