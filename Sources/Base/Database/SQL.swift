import Support

/// A statement. Whatever is interpolated into it is bound as a parameter, so no value can become SQL.
package struct SQL: Sendable, ExpressibleByStringInterpolation, StringInterpolationProtocol {
    private(set) var text = ""
    private(set) var parameters: [SQLValue] = []

    package init(stringLiteral literal: StaticString) { text = literal.description }
    package init(stringInterpolation parts: SQL) { self = parts }
    package init(literalCapacity: Int, interpolationCount: Int) {}

    package mutating func appendLiteral(_ literal: StaticString) { text += literal.description }

    package mutating func appendInterpolation(_ value: some SQLStorable) {
        text += "?"
        parameters.append(value.sqlValue)
    }

    /// Nil is NULL. Without this overload the compiler takes an optional here for a mistake.
    package mutating func appendInterpolation<Value: SQLStorable>(_ value: Value?) {
        text += "?"
        parameters.append(value.sqlValue)
    }

    package mutating func appendInterpolation(_ fragment: SQL) {
        text += fragment.text
        parameters += fragment.parameters
    }
}

extension [SQL] {
    package func joined(by separator: SQL) -> SQL {
        dropFirst().reduce(first ?? "") { "\($0)\(separator)\($1)" }
    }
}

package enum SQLValue: Hashable, Sendable {
    case null
    case integer(Int64)
    case text(String)
    case blob([UInt8])
}

/// A type that fits in a column.
package protocol SQLStorable {
    var sqlValue: SQLValue { get }
    /// Nil if the column holds something else.
    init?(sqlValue: SQLValue)
}

extension SQLStorable where Self: FixedWidthInteger {
    package var sqlValue: SQLValue { .integer(Int64(self)) }

    package init?(sqlValue: SQLValue) {
        guard case .integer(let number) = sqlValue else { return nil }
        self.init(exactly: number)
    }
}

extension Int: SQLStorable {}
extension Int64: SQLStorable {}
extension UInt32: SQLStorable {}
extension UInt16: SQLStorable {}

/// An enumeration needs only to declare the conformance.
extension SQLStorable where Self: RawRepresentable, RawValue: SQLStorable {
    package var sqlValue: SQLValue { rawValue.sqlValue }

    package init?(sqlValue: SQLValue) {
        guard let raw = RawValue(sqlValue: sqlValue) else { return nil }
        self.init(rawValue: raw)
    }
}

extension Bool: SQLStorable {
    package var sqlValue: SQLValue { .integer(self ? 1 : 0) }

    package init?(sqlValue: SQLValue) {
        guard let number = Int(sqlValue: sqlValue) else { return nil }
        self = number != 0
    }
}

extension String: SQLStorable {
    package var sqlValue: SQLValue { .text(self) }

    package init?(sqlValue: SQLValue) {
        guard case .text(let text) = sqlValue else { return nil }
        self = text
    }
}

extension [UInt8]: SQLStorable {
    package var sqlValue: SQLValue { .blob(self) }

    package init?(sqlValue: SQLValue) {
        guard case .blob(let bytes) = sqlValue else { return nil }
        self = bytes
    }
}

/// Stored as milliseconds since 1970.
extension Timestamp: SQLStorable {
    package var sqlValue: SQLValue { milliseconds.sqlValue }

    package init?(sqlValue: SQLValue) {
        let limit = Timestamp.distantFuture.milliseconds + 999
        guard let number = Int64(sqlValue: sqlValue), (-limit...limit).contains(number) else { return nil }
        self.init(milliseconds: number)
    }
}

extension Optional: SQLStorable where Wrapped: SQLStorable {
    package var sqlValue: SQLValue { self?.sqlValue ?? .null }

    package init?(sqlValue: SQLValue) {
        let value = Wrapped(sqlValue: sqlValue)
        guard value != nil || sqlValue == .null else { return nil }
        self = value
    }
}
