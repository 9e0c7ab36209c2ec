import Keychain

/// A message between the agent and a client: a fixed header, then a packed request or answer. Answers
/// may come in any order; the number pairs each with its request.
package struct FrameHeader: Equatable, Sendable {
    package enum Kind: UInt8, Sendable {
        case request = 1
        case answer = 2
        /// The body is a packed `KeychainError`.
        case failure = 3
    }

    package static let size = 10
    static let version: UInt8 = 1

    /// Room for any TLS 1.2 transcript that OpenSSL accepts.
    static let proxyLimit = 512 << 10
    static let userLimit = 2 * Item.valueLimit
    /// Room for a whole keychain.
    static let ownerLimit = 80 << 20

    package let kind: Kind
    package let number: UInt32
    package let bodySize: Int

    package init(kind: Kind, number: UInt32, bodySize: Int) {
        self.kind = kind
        self.number = number
        self.bodySize = bodySize
    }

    package init(decoding bytes: [UInt8], limit: Int) throws(KeychainError) {
        guard bytes.count == Self.size, bytes[0] == Self.version, let kind = Kind(rawValue: bytes[1]) else {
            throw KeychainError(
                .badRequest, "the key agent and this pingate speak different protocols",
                hint: "restart the agent from the same release")
        }
        let fields = [bytes[2..<6], bytes[6...]].map { $0.reduce(0) { $0 << 8 | UInt32($1) } }
        self.init(kind: kind, number: fields[0], bodySize: Int(fields[1]))
        guard bodySize <= limit else {
            throw KeychainError(
                .dataTooLarge, "a message to or from the key agent is over its limit of \(limit) bytes")
        }
    }

    package var encoded: [UInt8] {
        [Self.version, kind.rawValue]
            + [number, UInt32(clamping: bodySize)].flatMap { withUnsafeBytes(of: $0.bigEndian, Array.init) }
    }
}

extension KeychainError.Status: Packable {}

extension KeychainError: Packable {
    package func pack(into packer: inout Packer) { packer.put(status, description, problem.hint) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(try unpacker.take(), try unpacker.take() as String, hint: try unpacker.take())
    }
}
