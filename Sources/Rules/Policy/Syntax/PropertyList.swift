import Support

extension Node {
    /// Reads the XML form of a property list. `PropertyListDecoder` would lose its lines and repeated keys.
    init(propertyList element: XMLElement) throws(Problem) {
        func malformed(_ fault: String, at place: SourceLine) -> Problem {
            Problem(
                "this is not a valid property list: \(fault)", at: place,
                hint: "a dict holds pairs, each a <key> and then one value")
        }
        let content: Content
        switch element.name {
        case "plist":
            guard element.children.count == 1, let only = element.children.first else {
                throw malformed("<plist> must hold one value", at: element.place)
            }
            content = try Node(propertyList: only).content
        case "dict":
            var fields: [Field] = []
            var rest = element.children[...]
            while let key = rest.popFirst() {
                guard key.name == "key" else { throw malformed("a value has no key", at: key.place) }
                guard let value = rest.popFirst(), value.name != "key" else {
                    throw malformed("the key \(key.text.quoted) has no value", at: key.place)
                }
                fields.append(Field(key: key.text, place: key.place, value: try Node(propertyList: value)))
            }
            content = .map(fields)
        case "array": content = .list(try element.children.map(Node.init(propertyList:)))
        case "string": content = .text(element.text)
        case "true", "false": content = .boolean(element.name == "true")
        case "integer", "real": content = .number(isZero: Double(element.text.trimmed) == 0)
        case "date": content = .other(kind: "a date")
        case "data": content = .other(kind: "data")
        default: throw malformed("\(element.name.quoted) is not a kind of value", at: element.place)
        }
        self.init(content: content, place: element.place)
    }
}
