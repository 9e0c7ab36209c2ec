import Support

extension Node {
    /// From the XML form of a property list.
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
            var (fields, rest): ([Field], ArraySlice<XMLElement>) = ([], element.children[...])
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

/// Reads the `bplist00` form. Its objects can refer to one another in circles or many times over, so depth
/// and work are counted.
struct BinaryPropertyList {
    private static let depthLimit = 64
    private static let trailerSize = 32

    private let bytes: [UInt8]
    private let place: SourceLine
    private var offsetSize = 0
    private var referenceSize = 0
    private var objectCount = 0
    private var offsetTable = 0
    /// Roughly the bytes of memory that the tree may still take.
    private var budget = 128 << 20

    static func recognises(_ bytes: [UInt8]) -> Bool { bytes.starts(with: "bplist".utf8) }

    static func root(of bytes: [UInt8], from file: FilePath) throws(Problem) -> Node {
        var reader = BinaryPropertyList(bytes: bytes, place: SourceLine(file: file))
        return try reader.root()
    }

    private init(bytes: [UInt8], place: SourceLine) {
        self.bytes = bytes
        self.place = place
    }

    private var damaged: Problem {
        Problem(
            "the binary property list is damaged, cut short, or too intricate to be real", at: place,
            hint: "copy it again, or convert it: plutil -convert xml1 FILE")
    }

    private mutating func root() throws(Problem) -> Node {
        let trailer = bytes.count - Self.trailerSize
        guard trailer >= 8, bytes.starts(with: "bplist00".utf8) else { throw damaged }
        (offsetSize, referenceSize) = (Int(bytes[trailer + 6]), Int(bytes[trailer + 7]))
        objectCount = try integer(at: trailer + 8, size: 8)
        offsetTable = try integer(at: trailer + 24, size: 8)
        return try object(integer(at: trailer + 16, size: 8), depth: 0)
    }

    private mutating func object(_ number: Int, depth: Int) throws(Problem) -> Node {
        budget -= 128
        guard number < objectCount, depth <= Self.depthLimit, budget > 0 else { throw damaged }
        let offset = try integer(at: offsetTable + number * offsetSize, size: offsetSize)
        let marker = try integer(at: offset, size: 1)
        let content: Node.Content
        switch marker >> 4 {
        case 0 where marker == 8 || marker == 9: content = .boolean(marker == 9)
        case 1, 2:
            content = .number(isZero: bytes[(offset + 1)...].prefix(1 << (marker & 7)).allSatisfy { $0 == 0 })
        case 3: content = .other(kind: "a date")
        case 5: content = .text(String(decoding: try payload(at: offset, unit: 1), as: UTF8.self))
        case 6:
            let units = try integers(in: payload(at: offset, unit: 2), size: 2).map(UInt16.init)
            content = .text(String(decoding: units, as: UTF16.self))
        case 10: content = .list(try objects(in: payload(at: offset, unit: referenceSize), depth: depth + 1))
        case 13:
            let members = try objects(in: payload(at: offset, unit: referenceSize * 2), depth: depth + 1)
            let pairs = zip(members, members.dropFirst(members.count / 2))
            content = .map(pairs.map { Node.Field(key: $0.text ?? "", place: place, value: $1) })
        default: content = .other(kind: "data")
        }
        return Node(content: content, place: place)
    }

    private mutating func objects(in references: ArraySlice<UInt8>, depth: Int) throws(Problem) -> [Node] {
        var objects: [Node] = []
        for number in try integers(in: references, size: referenceSize) {
            objects.append(try object(number, depth: depth))
        }
        return objects
    }

    /// What follows a marker and its count. A count above 14 is an integer object of its own.
    private mutating func payload(at offset: Int, unit: Int) throws(Problem) -> ArraySlice<UInt8> {
        var (count, start) = (Int(bytes[offset] & 15), offset + 1)
        if count == 15 {
            let size = try 1 << (integer(at: start, size: 1) & 15)
            count = try integer(at: start + 1, size: size)
            start += 1 + size
        }
        budget -= count * 8
        guard budget > 0, start + count * unit <= bytes.count else { throw damaged }
        return bytes[start..<start + count * unit]
    }

    private func integers(in slice: ArraySlice<UInt8>, size: Int) throws(Problem) -> [Int] {
        guard size > 0 else { throw damaged }
        return try stride(from: slice.startIndex, to: slice.endIndex, by: size).map {
            offset throws(Problem) in
            try integer(at: offset, size: size)
        }
    }

    /// Big-endian, and small enough that no sum or product of them overflows.
    private func integer(at offset: Int, size: Int) throws(Problem) -> Int {
        guard (1...8).contains(size), offset + size <= bytes.count else { throw damaged }
        let value = bytes[offset..<offset + size].reduce(UInt64(0)) { $0 << 8 | UInt64($1) }
        guard value <= UInt32.max else { throw damaged }
        return Int(value)
    }
}
