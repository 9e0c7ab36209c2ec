import COpenSSL

/// Keys and signatures that come as bare big-endian numbers, as they do in JSON Web Keys and Tokens.
extension PublicKey {
    package convenience init?(rsaModulus modulus: [UInt8], exponent: [UInt8]) {
        let algorithm = DER.sequence(DER.object(NID_rsaEncryption), DER.null)
        let numbers = DER.sequence(DER.integer(modulus), DER.integer(exponent))
        self.init(der: DER.sequence(algorithm, DER.bitString(numbers)))
    }

    /// `curve` is NIST's name for it, such as P-256. Nil unless the point is on that curve.
    package convenience init?(curve: String, x: [UInt8], y: [UInt8]) {
        let number = EC_curve_nist2nid(curve)
        guard number != NID_undef else { return nil }
        let algorithm = DER.sequence(DER.object(NID_X9_62_id_ecPublicKey), DER.object(number))
        let uncompressed: UInt8 = 4
        self.init(der: DER.sequence(algorithm, DER.bitString([uncompressed] + x + y)))
    }

    /// The reverse of `fixedWidthSignature`. Nil if the length does not suit this key's curve.
    package func derSignature(fromFixedWidth joined: [UInt8]) -> [UInt8]? {
        let width = Int(EVP_PKEY_get_bits(pointer) + 7) / 8
        guard joined.count == 2 * width else { return nil }
        return DER.sequence(DER.integer(Array(joined[..<width])), DER.integer(Array(joined[width...])))
    }
}
