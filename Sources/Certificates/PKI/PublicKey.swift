import COpenSSL
import Support

package enum KeyAlgorithm: Hashable, Sendable, CustomStringConvertible {
    case rsa(bits: Int)
    /// An RSA key that may sign only with PSS.
    case rsaPSS(bits: Int)
    case ec(bits: Int)
    case ed25519
    case mlDSA(MLDSA)
    case other(name: String, bits: Int)

    package var description: String {
        switch self {
        case .rsa(let bits): "RSA \(bits)"
        case .rsaPSS(let bits): "RSA-PSS \(bits)"
        case .ec(let bits): "EC \(bits)"
        case .ed25519: "Ed25519"
        case .mlDSA(let kind): kind.rawValue
        case .other(let name, let bits): "\(name) \(bits)"
        }
    }

    /// From a SubjectPublicKeyInfo, even that of an ML-DSA key which this library cannot use.
    package init?(ofPublicKey der: [UInt8]) {
        guard let known = PublicKey(der: der)?.algorithm ?? MLDSA(ofKeyIn: der).map(Self.mlDSA) else {
            return nil
        }
        self = known
    }

    /// Why this library cannot make or use such a key. Nil if it can.
    package var obstacle: Problem? {
        if case .mlDSA(let kind) = self { kind.obstacle } else { nil }
    }
}

package final class PublicKey: Hashable, Sendable {
    /// An `EVP_PKEY`, which nothing changes, valid while this object lives.
    package nonisolated(unsafe) let pointer: OpaquePointer
    /// Kept once it has been asked for, since OpenSSL 3.0 is slow to encode a key.
    private let encoded = Guarded<[UInt8]?>(nil)

    package init(retaining lent: OpaquePointer) {
        EVP_PKEY_up_ref(lent)
        pointer = lent
    }

    /// From a SubjectPublicKeyInfo.
    package init?(der: [UInt8]) {
        guard let key = decodeDER(der, freeing: EVP_PKEY_free, with: { d2i_PUBKEY(nil, $0, $1) }) else {
            return nil
        }
        pointer = key
    }

    deinit { EVP_PKEY_free(pointer) }

    /// The SubjectPublicKeyInfo.
    package var der: [UInt8] {
        if let known = encoded.withLock({ $0 }) { return known }
        let made = encodeDER { i2d_PUBKEY(pointer, $0) }
        if !made.isEmpty { encoded.withLock { $0 = made } }
        return made
    }

    package var pin: Pin { Pin(subjectPublicKeyInfo: der) }

    package var algorithm: KeyAlgorithm {
        let bits = Int(EVP_PKEY_get_bits(pointer))
        switch EVP_PKEY_get_base_id(pointer) {
        case EVP_PKEY_RSA: return .rsa(bits: bits)
        case EVP_PKEY_RSA_PSS: return .rsaPSS(bits: bits)
        case EVP_PKEY_EC: return .ec(bits: bits)
        case EVP_PKEY_ED25519: return .ed25519
        default:
            if let kind = MLDSA.allCases.first(where: { EVP_PKEY_is_a(pointer, $0.rawValue) == 1 }) {
                return .mlDSA(kind)
            }
            let name = EVP_PKEY_get0_type_name(pointer).map { String(cString: $0) }
            return .other(name: name ?? "unknown", bits: bits)
        }
    }

    package static func == (left: PublicKey, right: PublicKey) -> Bool {
        defer { ERR_clear_error() }
        return EVP_PKEY_eq(left.pointer, right.pointer) == 1
    }

    package func hash(into hasher: inout Hasher) { hasher.combine(algorithm) }
}
