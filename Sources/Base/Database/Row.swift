import CSQLite
import Support

/// One row of a result, read from left to right.
package struct Row {
    /// Nil stands for a column of a type that no schema has, such as a floating-point number.
    private var unread: ArraySlice<SQLValue?>
    private let damage: Problem

    init(at statement: OpaquePointer, damage: Problem) {
        unread = (0..<sqlite3_column_count(statement)).map { Self.value(in: statement, column: $0) }[...]
        self.damage = damage
    }

    init(_ values: [SQLValue?], damage: Problem) {
        unread = values[...]
        self.damage = damage
    }

    /// The next column. If it does not hold the type asked for, the database is reported as damaged.
    package mutating func next<Value: SQLStorable>(_ type: Value.Type = Value.self) throws(Problem) -> Value {
        guard let column = unread.popFirst(), let stored = column, let value = Value(sqlValue: stored) else {
            throw damage
        }
        return value
    }

    private static func value(in statement: OpaquePointer, column: Int32) -> SQLValue? {
        func bytes() -> UnsafeRawBufferPointer {
            let start = sqlite3_column_blob(statement, column)
            return .init(start: start, count: start == nil ? 0 : Int(sqlite3_column_bytes(statement, column)))
        }
        switch sqlite3_column_type(statement, column) {
        case SQLITE_NULL: return .null
        case SQLITE_INTEGER: return .integer(sqlite3_column_int64(statement, column))
        case SQLITE_TEXT: return .text(String(decoding: bytes(), as: UTF8.self))
        case SQLITE_BLOB: return .blob(Array(bytes()))
        default: return nil
        }
    }
}
