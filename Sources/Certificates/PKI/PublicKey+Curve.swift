import COpenSSL
import Support

extension PublicKey {
    /// The size of a key on P-256, P-384 or P-521. Nil on any other curve, though it may be of the same size.
    package var nistCurveBits: Int? {
        var name = [CChar](repeating: 0, count: 64)
        guard EVP_PKEY_get_group_name(pointer, &name, 64, nil) == 1 else {
            ERR_clear_error()
            return nil
        }
        return [NID_X9_62_prime256v1: 256, NID_secp384r1: 384, NID_secp521r1: 521][OBJ_sn2nid(name)]
    }

    /// The kind of key, for a message. It names a curve that could be mistaken for one of NIST's.
    package var kind: String { ExtraCurve(of: self)?.description ?? algorithm.description }

    /// An ECDSA signature as its two numbers side by side, each as wide as the curve, in place of DER.
    package func fixedWidthSignature(_ der: [UInt8]) throws(Problem) -> [UInt8] {
        let malformed = Problem("the key made a malformed signature")
        guard let pair = decodeDER(der, freeing: ECDSA_SIG_free, with: { d2i_ECDSA_SIG(nil, $0, $1) }) else {
            throw malformed
        }
        defer { ECDSA_SIG_free(pair) }
        let width = (EVP_PKEY_get_bits(pointer) + 7) / 8
        var joined: [UInt8] = []
        for number in [ECDSA_SIG_get0_r(pair), ECDSA_SIG_get0_s(pair)] {
            var digits = [UInt8](repeating: 0, count: Int(width))
            guard BN_bn2binpad(number, &digits, width) == width else { throw malformed }
            joined += digits
        }
        return joined
    }
}
