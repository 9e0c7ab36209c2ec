import Support

/// How a rule key's value is read from a file, and shown again as JSON.
struct ValueFormat<Value>: Sendable {
    let read: @Sendable (Node.Field, RuleReader) throws(Problem) -> Value
    let json: @Sendable (Value) -> JSON

    init(
        json: @escaping @Sendable (Value) -> JSON,
        read: @escaping @Sendable (Node.Field, RuleReader) throws(Problem) -> Value
    ) {
        self.json = json
        self.read = read
    }
}

extension ValueFormat {
    static var boolean: ValueFormat<Bool> {
        ValueFormat<Bool>(json: \.json) { field, _ throws(Problem) in try field.value.boolean() }
    }

    /// One of an enum's raw values.
    static func choice() -> Self where Value: RawRepresentable<String> & CaseIterable & Sendable {
        Self(json: \.rawValue.json) { field, _ throws(Problem) in try field.value.choice(of: Value.self) }
    }

    /// A value in the `wrapped` format, or a word such as `none` that stands for nil.
    static func optional<Wrapped>(_ wrapped: ValueFormat<Wrapped>, nilWord: String) -> Self
    where Value == Wrapped? {
        Self(
            json: { $0.map(wrapped.json) ?? .null },
            read: { field, reader throws(Problem) in
                if field.value.isWord(nilWord) { return nil }
                return try wrapped.read(field, reader)
            })
    }

    /// A list, which may be empty. One value stands for a list of one.
    static func list<Element>(of element: ValueFormat<Element>) -> Self where Value == [Element] {
        Self(
            json: { .array($0.map(element.json)) },
            read: { field, reader throws(Problem) in
                try field.value.items.map { item throws(Problem) in
                    try element.read(Node.Field(key: field.key, place: item.place, value: item), reader)
                }
            })
    }
}
