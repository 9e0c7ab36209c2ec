import COpenSSL
import PKI
import Support

/// A log's promise to publish a certificate: an SCT of version 1 (RFC 6962, 3.2).
struct SignedTimestamp {
    let logID: [UInt8]
    private let milliseconds: [UInt8]
    private let extensions: [UInt8]
    private let signature: [UInt8]

    /// The most that are read from one list. No policy needs more, and each costs a signature check.
    private static let limit = 16

    /// From a `SignedCertificateTimestampList`. Those that are malformed or of another version are left out.
    static func all(inList bytes: [UInt8]) -> [SignedTimestamp] {
        var input = bytes[...]
        guard var list = input.takeVector() else { return [] }
        let entries = sequence(state: ()) { _ in list.takeVector() }
        return entries.prefix(limit).compactMap(SignedTimestamp.init)
    }

    /// From the extension of a certificate or an OCSP response, which wraps the list in an octet string.
    static func all(inExtension der: [UInt8]) -> [SignedTimestamp] {
        let free: (OpaquePointer?) -> Void = { ASN1_OCTET_STRING_free(UnsafeMutablePointer($0)) }
        let string = decodeDER(der, freeing: free) { OpaquePointer(d2i_ASN1_OCTET_STRING(nil, $0, $1)) }
        defer { free(string) }
        return all(inList: [UInt8](asn1: UnsafePointer(string)))
    }

    private init?(_ bytes: ArraySlice<UInt8>) {
        var input = bytes
        let sha256: UInt8 = 4
        let version1: UInt8 = 0
        guard input.take(1) == [version1], let logID = input.take(32), let milliseconds = input.take(8),
            let extensions = input.takeVector(), input.take(2)?.first == sha256,
            let signature = input.takeVector(), input.isEmpty
        else { return nil }
        self.logID = Array(logID)
        self.milliseconds = Array(milliseconds)
        self.extensions = Array(extensions)
        self.signature = Array(signature)
    }

    var time: Timestamp {
        Timestamp(milliseconds: Int64(clamping: milliseconds.reduce(UInt64(0)) { $0 << 8 | UInt64($1) }))
    }

    func isSigned(by key: PublicKey, over entry: LogEntry) -> Bool {
        let versionAndType: [UInt8] = [0, 0]
        let message = versionAndType + milliseconds + entry.encoded + extensions.asVector(lengthBytes: 2)
        let context = EVP_MD_CTX_new()
        defer { EVP_MD_CTX_free(context) }
        return context != nil && EVP_DigestVerifyInit(context, nil, EVP_sha256(), nil, key.pointer) == 1
            && EVP_DigestVerify(context, signature, signature.count, message, message.count) == 1
    }
}

/// What a log signed, with its type in front.
struct LogEntry {
    let encoded: [UInt8]

    /// For timestamps delivered beside the certificate.
    init(_ certificate: Certificate) { encoded = [0, 0] + certificate.der.asVector(lengthBytes: 3) }

    /// For embedded timestamps: the certificate as it was before they were added, and its issuer's key.
    init?(precertificateOf certificate: Certificate, issuer: Certificate) {
        guard let copy = X509_dup(certificate.pointer) else { return nil }
        defer { X509_free(copy) }
        X509_EXTENSION_free(X509_delete_ext(copy, X509_get_ext_by_NID(copy, NID_ct_precert_scts, -1)))
        encoded =
            [0, 1] + issuer.pin.digest + encodeDER { i2d_re_X509_tbs(copy, $0) }.asVector(lengthBytes: 3)
    }
}

extension ArraySlice<UInt8> {
    fileprivate mutating func take(_ length: Int) -> ArraySlice<UInt8>? {
        guard length <= count else { return nil }
        defer { removeFirst(length) }
        return prefix(length)
    }

    /// Takes a two-byte length, and then that many bytes.
    fileprivate mutating func takeVector() -> ArraySlice<UInt8>? {
        guard let length = take(2) else { return nil }
        return take(length.reduce(0) { $0 << 8 | Int($1) })
    }
}

extension [UInt8] {
    fileprivate func asVector(lengthBytes: Int) -> [UInt8] {
        (0..<lengthBytes).reversed().map { UInt8(truncatingIfNeeded: count >> (8 * $0)) } + self
    }
}
