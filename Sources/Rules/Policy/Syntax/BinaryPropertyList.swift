import FoundationEssentials
import Support

/// Reads the binary form of a property list. Its objects can refer to one another in circles or many times
/// over, and `PropertyListDecoder` follows each reference that it is asked to, so depth and size are counted.
final class BinaryPropertyList {
    private struct Root: DecodableWithConfiguration {
        let node: Node

        init(from decoder: any Decoder, configuration reader: BinaryPropertyList) throws {
            node = try reader.node(from: decoder, depth: 0)
        }
    }

    private struct Key: CodingKey {
        let stringValue: String
        var intValue: Int? { nil }

        init(stringValue: String) { self.stringValue = stringValue }
        init?(intValue: Int) { nil }
    }

    private struct LimitExceeded: Error {}

    private static let depthLimit = 64
    /// Roughly the memory that a node takes, apart from its text.
    private static let bytesPerNode = 128

    private let place: SourceLine
    /// The memory that the tree may still take.
    private var remainingBytes = 128 << 20

    static func recognises(_ bytes: [UInt8]) -> Bool { bytes.starts(with: "bplist".utf8) }

    static func root(of bytes: [UInt8], from file: FilePath) throws(Problem) -> Node {
        let reader = BinaryPropertyList(place: SourceLine(file: file))
        do {
            return try PropertyListDecoder().decode(Root.self, from: Data(bytes), configuration: reader).node
        } catch {
            throw Problem(
                "the binary property list is damaged, cut short, or too intricate to be real",
                at: reader.place, hint: "copy it again, or convert it: plutil -convert xml1 FILE")
        }
    }

    private init(place: SourceLine) { self.place = place }

    private func node(from decoder: any Decoder, depth: Int) throws -> Node {
        guard depth <= Self.depthLimit else { throw LimitExceeded() }
        try count(bytes: Self.bytesPerNode)
        if let map = try? decoder.container(keyedBy: Key.self) {
            // The decoder gives the keys in a different order each time, and warnings should keep theirs.
            let fields = try map.allKeys.sorted { $0.stringValue < $1.stringValue }.map { key in
                try count(bytes: key.stringValue.utf8.count)
                let value = try node(from: map.superDecoder(forKey: key), depth: depth + 1)
                return Node.Field(key: key.stringValue, place: place, value: value)
            }
            return Node(content: .map(fields), place: place)
        }
        if var list = try? decoder.unkeyedContainer() {
            var items: [Node] = []
            while !list.isAtEnd { items.append(try node(from: list.superDecoder(), depth: depth + 1)) }
            return Node(content: .list(items), place: place)
        }
        return Node(content: try scalar(in: decoder.singleValueContainer()), place: place)
    }

    /// Throws if the value is of no known kind, so that a damaged dict is never passed over as a scalar.
    private func scalar(in value: any SingleValueDecodingContainer) throws -> Node.Content {
        // The decoder takes the string `$null` for no value at all.
        if value.decodeNil() { return .text("$null") }
        if let text = try? value.decode(String.self) {
            try count(bytes: text.utf8.count)
            return .text(text)
        }
        if let flag = try? value.decode(Bool.self) { return .boolean(flag) }
        if let number = try? value.decode(Int.self) { return .number(isZero: number == 0) }
        if let number = try? value.decode(UInt64.self) { return .number(isZero: number == 0) }
        if let number = try? value.decode(Double.self) { return .number(isZero: number == 0) }
        if (try? value.decode(Date.self)) != nil { return .other(kind: "a date") }
        try count(bytes: value.decode(Data.self).count)
        return .other(kind: "data")
    }

    private func count(bytes: Int) throws {
        remainingBytes -= bytes
        if remainingBytes < 0 { throw LimitExceeded() }
    }
}
