import Keychain

/// The start of each message between the agent and a client: the version and the kind in a byte each, then
/// the number and the body's size in four. Answers may come in any order, and bear their request's number.
package struct FrameHeader: Equatable, Sendable {
    package enum Kind: UInt8, Sendable {
        case request = 1
        case answer = 2
        /// The body is a packed `KeychainError`.
        case failure = 3
    }

    package static let size = 10
    static let version: UInt8 = 1

    /// No request has this number. A failure that bears it says why the connection is being closed.
    static let closingNumber: UInt32 = 0

    /// The largest body that the proxy may send. It fits any TLS 1.2 transcript that OpenSSL accepts.
    static let proxyLimit = 512 << 10
    /// The largest body that a user in an access group may send.
    static let userLimit = 2 * Item.valueLimit
    /// The largest body that the keychain's owner may send, and the largest answer. It fits a whole keychain.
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
        func bigEndian(_ field: ArraySlice<UInt8>) -> UInt32 { field.reduce(0) { $0 << 8 | UInt32($1) } }
        self.init(kind: kind, number: bigEndian(bytes[2..<6]), bodySize: Int(bigEndian(bytes[6..<10])))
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
