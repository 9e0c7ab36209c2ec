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
        var writer = JSONWriter()
        writer.write(self)
        return String(decoding: writer.output.bytes, as: UTF8.self)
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
