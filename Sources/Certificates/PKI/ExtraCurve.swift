import COpenSSL
import Support

/// A strong curve that is offered to an origin only if its rule lists it. The raw values are OpenSSL's names.
package enum ExtraCurve: String, CaseIterable, Sendable, JSONString {
    case brainpoolP256r1, brainpoolP384r1, brainpoolP512r1, secp256k1
    case x448 = "X448"

    /// Nil if the key is on any other curve, or on none.
    package init?(of key: PublicKey) {
        var name = [CChar](repeating: 0, count: 64)
        guard EVP_PKEY_get_group_name(key.pointer, &name, 64, nil) == 1 else {
            ERR_clear_error()
            return nil
        }
        self.init(identifier: OBJ_sn2nid(name))
    }

    /// From OpenSSL's numeric identifier of a curve.
    package init?(identifier: Int32) {
        guard let curve = Self.allCases.first(where: { OBJ_sn2nid($0.rawValue) == identifier }) else {
            return nil
        }
        self = curve
    }

    package var description: String { rawValue }
}
