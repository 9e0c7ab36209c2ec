import PKI
import Support

/// A value in the binary form that the keychain stores and the agent speaks (docs/keychain-format.md).
package protocol Packable {
    func pack(into packer: inout Packer)
    init(from unpacker: inout Unpacker) throws(Malformed)
}

/// The bytes are not the packed form of the type that was expected.
package struct Malformed: Error, Sendable {
    package init() {}
}

extension Packable {
    package var packed: Secret { Packer(self).joined }

    /// Bytes left over are an error.
    package init(unpacking bytes: Secret) throws(Malformed) {
        var unpacker = Unpacker(bytes)
        try self.init(from: &unpacker)
        guard unpacker.isAtEnd else { throw Malformed() }
    }
}

/// Writes values one after another.
///
/// Secrets are held by reference until `joined`, so that no growing buffer leaves copies of them behind.
package struct Packer {
    private var plain: [UInt8] = []
    private var secrets: [(offset: Int, value: Secret)] = []

    package init<each Value: Packable>(_ values: repeat each Value) { put(repeat each values) }

    package mutating func put<each Value: Packable>(_ values: repeat each Value) {
        repeat (each values).pack(into: &self)
    }

    fileprivate mutating func append(_ bytes: some Sequence<UInt8>) { plain += bytes }
    fileprivate mutating func append(secret: Secret) { secrets.append((plain.count, secret)) }

    fileprivate mutating func append(length: Int) {
        withUnsafeBytes(of: UInt32(clamping: length).bigEndian) { plain += $0 }
    }

    package var joined: Secret {
        Secret(capacity: secrets.reduce(plain.count) { $0 + $1.value.count }) { output in
            var written = 0
            var copied = 0
            for (offset, secret) in secrets {
                written = output[written...].update(fromContentsOf: plain[copied..<offset])
                written = secret.withBytes { output[written...].update(fromContentsOf: $0) }
                copied = offset
            }
            return output[written...].update(fromContentsOf: plain[copied...])
        }
    }
}

/// Reads values in the order in which a `Packer` wrote them.
package struct Unpacker {
    private let bytes: Secret
    private var offset = 0

    package init(_ bytes: Secret) { self.bytes = bytes }

    package var isAtEnd: Bool { offset == bytes.count }

    package mutating func take<Value: Packable>() throws(Malformed) -> Value { try Value(from: &self) }

    fileprivate mutating func next<Value>(_ count: Int, as make: (UnsafeBufferPointer<UInt8>) -> Value)
        throws(Malformed) -> Value
    {
        guard count <= bytes.count - offset else { throw Malformed() }
        defer { offset += count }
        return bytes.withBytes { make(UnsafeBufferPointer(rebasing: $0[offset..<offset + count])) }
    }

    /// Reads a count of elements. Each takes at least a byte, so a count beyond what is left is malformed.
    fileprivate mutating func length() throws(Malformed) -> Int {
        let length = try next(4) { $0.reduce(0) { $0 << 8 | Int($1) } }
        guard length <= bytes.count - offset else { throw Malformed() }
        return length
    }
}

extension UInt8: Packable {
    package func pack(into packer: inout Packer) { packer.append(CollectionOfOne(self)) }
    package init(from unpacker: inout Unpacker) throws(Malformed) { self = try unpacker.next(1) { $0[0] } }
}

extension Bool: Packable {
    package func pack(into packer: inout Packer) { packer.put(UInt8(self ? 1 : 0)) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        let byte: UInt8 = try unpacker.take()
        guard byte <= 1 else { throw Malformed() }
        self = byte == 1
    }
}

extension Int: Packable {
    package func pack(into packer: inout Packer) { withUnsafeBytes(of: bigEndian) { packer.append($0) } }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self = try unpacker.next(8) { $0.reduce(0) { $0 << 8 | Int($1) } }
    }
}

extension String: Packable {
    package func pack(into packer: inout Packer) { packer.put(Array(utf8)) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        guard let text = String(validating: try [UInt8](from: &unpacker), as: UTF8.self) else {
            throw Malformed()
        }
        self = text
    }
}

extension Array: Packable where Element: Packable {
    package func pack(into packer: inout Packer) {
        packer.append(length: count)
        if Element.self == UInt8.self { return withUnsafeBytes { packer.append($0) } }
        for element in self { packer.put(element) }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        let count = try unpacker.length()
        if Element.self == UInt8.self {
            self = try unpacker.next(count) {
                [Element](UnsafeRawBufferPointer($0).bindMemory(to: Element.self))
            }
            return
        }
        self = []
        for _ in 0..<count { append(try unpacker.take()) }
    }
}

extension Dictionary: Packable where Key: Packable & Comparable, Value: Packable {
    package func pack(into packer: inout Packer) {
        packer.append(length: count)
        for (key, value) in sorted(by: { $0.key < $1.key }) { packer.put(key, value) }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self = [:]
        for _ in 0..<(try unpacker.length()) {
            let key: Key = try unpacker.take()
            guard updateValue(try unpacker.take(), forKey: key) == nil else { throw Malformed() }
        }
    }
}

extension Optional: Packable where Wrapped: Packable {
    package func pack(into packer: inout Packer) {
        if let self { packer.put(true, self) } else { packer.put(false) }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        let isPresent = try Bool(from: &unpacker)
        self = isPresent ? try Wrapped(from: &unpacker) : nil
    }
}

extension Secret: Packable {
    package func pack(into packer: inout Packer) {
        packer.append(length: count)
        packer.append(secret: self)
    }

    package convenience init(from unpacker: inout Unpacker) throws(Malformed) {
        let count = try unpacker.length()
        try self.init(capacity: count) { output throws(Malformed) in
            try unpacker.next(count) { output.update(fromContentsOf: $0) }
        }
    }
}

extension Timestamp: Packable {
    package func pack(into packer: inout Packer) { packer.put(Int(milliseconds)) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(milliseconds: Int64(try Int(from: &unpacker)))
        guard (Timestamp(seconds: 0)...Timestamp.distantFuture).contains(self) else { throw Malformed() }
    }
}

extension Packable where Self: RawRepresentable, RawValue: Packable {
    package func pack(into packer: inout Packer) { packer.put(rawValue) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        guard let value = Self(rawValue: try unpacker.take()) else { throw Malformed() }
        self = value
    }
}
