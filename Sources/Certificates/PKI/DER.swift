import COpenSSL

/// Writes the DER structures that must be put together outside OpenSSL, because their key is elsewhere.
package enum DER {
    package static let null = value(V_ASN1_NULL, [])

    /// A SEQUENCE of values that are already encoded.
    package static func sequence(_ members: [UInt8]...) -> [UInt8] {
        value(V_ASN1_SEQUENCE, Array(members.joined()))
    }

    /// A BIT STRING of whole bytes.
    package static func bitString(_ bytes: [UInt8]) -> [UInt8] {
        let unusedBits: UInt8 = 0
        return value(V_ASN1_BIT_STRING, [unusedBits] + bytes)
    }

    package static func octetString(_ bytes: [UInt8]) -> [UInt8] { value(V_ASN1_OCTET_STRING, bytes) }

    /// An INTEGER, from an unsigned big-endian number.
    package static func integer(_ magnitude: [UInt8]) -> [UInt8] {
        let digits = Array(magnitude.drop { $0 == 0 })
        guard let first = digits.first else { return value(V_ASN1_INTEGER, [0]) }
        // Without a zero in front, a set top bit would make the number negative.
        return value(V_ASN1_INTEGER, first < 0x80 ? digits : [0] + digits)
    }

    /// An OBJECT IDENTIFIER, from OpenSSL's number (NID) for it.
    package static func object(_ number: Int32) -> [UInt8] {
        encodeDER { i2d_ASN1_OBJECT(OBJ_nid2obj(number), $0) }
    }

    /// A certificate or a certificate request, from its three parts.
    package static func signed(_ body: [UInt8], algorithm: [UInt8], signature: [UInt8]) -> [UInt8] {
        sequence(body, algorithm, bitString(signature))
    }

    /// The AlgorithmIdentifier of RSA-PSS with one digest throughout, and a salt of its length (RFC 4055).
    package static func pssAlgorithm(_ digest: SignatureScheme.Digest) -> [UInt8] {
        let hash = sequence(object(OBJ_sn2nid(digest.rawValue)), null)
        let saltSize = UInt8(clamping: EVP_MD_get_size(EVP_get_digestbyname(digest.rawValue)))
        let parameters = sequence(
            value(0, hash, in: V_ASN1_CONTEXT_SPECIFIC),
            value(1, sequence(object(NID_mgf1), hash), in: V_ASN1_CONTEXT_SPECIFIC),
            value(2, integer([saltSize]), in: V_ASN1_CONTEXT_SPECIFIC))
        return sequence(object(NID_rsassaPss), parameters)
    }

    /// The size of the SEQUENCE with which the bytes begin, or of them all if it does not state one, as BER allows.
    static func sizeOfSequence(startingAt bytes: ArraySlice<UInt8>) -> Int? {
        guard bytes.first == UInt8(V_ASN1_SEQUENCE | V_ASN1_CONSTRUCTED) else { return nil }
        let failed: Int32 = 0x80
        let hasNoLength: Int32 = 0x01
        return bytes.withUnsafeBufferPointer { buffer in
            var cursor = buffer.baseAddress
            var length = 0
            var tag: Int32 = 0
            var tagClass: Int32 = 0
            let flags = ASN1_get_object(&cursor, &length, &tag, &tagClass, buffer.count)
            guard flags & failed == 0 else { return nil }
            let headerSize = Int(bitPattern: cursor) - Int(bitPattern: buffer.baseAddress)
            return flags & hasNoLength == 0 ? headerSize + length : buffer.count
        }
    }

    private static func value(_ type: Int32, _ contents: [UInt8], in tagClass: Int32 = V_ASN1_UNIVERSAL)
        -> [UInt8]
    {
        let isConstructed: Int32 = type == V_ASN1_SEQUENCE || tagClass == V_ASN1_CONTEXT_SPECIFIC ? 1 : 0
        var header = [UInt8](repeating: 0, count: 8)
        let size = header.withUnsafeMutableBufferPointer { buffer in
            var cursor = buffer.baseAddress
            ASN1_put_object(&cursor, isConstructed, Int32(contents.count), type, tagClass)
            return Int(bitPattern: cursor) - Int(bitPattern: buffer.baseAddress)
        }
        return header.prefix(size) + contents
    }
}
