import COpenSSL
import Support

/// Trusted certificates in the JKS format, which every version of Java reads.
package enum JavaTrustStore {
    /// Java's customary password. It guards nothing: the store holds only public certificates.
    package static let password = "changeit"

    /// Takes each certificate as DER.
    package static func bytes(trusting certificates: [[UInt8]]) throws(Problem) -> [UInt8] {
        let magic: UInt32 = 0xFEED_FEED
        let version: UInt32 = 2
        let trustedCertificate: UInt32 = 2
        var store = encoded(magic) + encoded(version) + encoded(UInt32(certificates.count))
        for (index, der) in certificates.enumerated() {
            let creationTime: UInt64 = 0
            store += encoded(trustedCertificate) + encoded("root-\(index)") + encoded(creationTime)
            store += encoded("X.509") + encoded(UInt32(der.count)) + der
        }
        // The format prescribes this checksum, the phrase included.
        let summed = password.utf16.flatMap { encoded($0) } + Array("Mighty Aphrodite".utf8) + store
        var checksum = [UInt8](repeating: 0, count: 20)
        guard EVP_Digest(summed, summed.count, &checksum, nil, EVP_sha1(), nil) == 1 else {
            throw Problem("cannot make Java's trust store: \(OpenSSLError.drainQueue())")
        }
        return store + checksum
    }

    private static func encoded(_ number: some FixedWidthInteger) -> [UInt8] {
        withUnsafeBytes(of: number.bigEndian) { Array($0) }
    }

    private static func encoded(_ text: String) -> [UInt8] { encoded(UInt16(text.utf8.count)) + text.utf8 }
}
