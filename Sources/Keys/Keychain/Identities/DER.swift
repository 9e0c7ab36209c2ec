import COpenSSL
import PKI

/// A DER value of a universal type.
func derValue(_ type: Int32, _ contents: [UInt8]) -> [UInt8] {
    var header = [UInt8](repeating: 0, count: 8)
    let size = header.withUnsafeMutableBufferPointer { buffer in
        var cursor = buffer.baseAddress
        ASN1_put_object(
            &cursor, type == V_ASN1_SEQUENCE ? 1 : 0, Int32(contents.count), type, V_ASN1_UNIVERSAL)
        return Int(bitPattern: cursor) - Int(bitPattern: buffer.baseAddress)
    }
    return header.prefix(size) + contents
}

/// From an unsigned big-endian number.
func derInteger(_ magnitude: [UInt8]) -> [UInt8] {
    let digits = magnitude.drop { $0 == 0 }
    return derValue(V_ASN1_INTEGER, ((digits.first ?? 0x80) < 0x80 ? [] : [0]) + digits)
}

/// From OpenSSL's number for the object identifier.
func derObject(_ number: Int32) -> [UInt8] { encodeDER { i2d_ASN1_OBJECT(OBJ_nid2obj(number), $0) } }
