import COpenSSL
import PKI

/// An immutable set of certificates, indexed by subject. Copying, hashing and comparing take constant time.
package struct CertificatePool: Hashable, Sendable {
    /// In the order given, each once.
    package let certificates: [Certificate]
    private let bySubject: [UInt: [Certificate]]
    private let digest: [UInt8]

    package init(_ certificates: [Certificate]) {
        self.certificates = certificates.distinct
        bySubject = Dictionary(grouping: self.certificates) { Self.key(X509_get_subject_name($0.pointer)) }
        let digests = self.certificates.map(\.der.sha256).sorted { $0.lexicographicallyPrecedes($1) }
        digest = Array(digests.joined()).sha256
    }

    package func contains(_ certificate: Certificate) -> Bool {
        named(X509_get_subject_name(certificate.pointer)).contains(certificate)
    }

    /// The certificates whose subject is this `X509_NAME`.
    func named(_ name: OpaquePointer?) -> [Certificate] {
        bySubject[Self.key(name), default: []].filter {
            X509_NAME_cmp(X509_get_subject_name($0.pointer), name) == 0
        }
    }

    private static func key(_ name: OpaquePointer?) -> UInt { X509_NAME_hash_ex(name, nil, nil, nil) }

    package static func == (left: Self, right: Self) -> Bool { left.digest == right.digest }
    package func hash(into hasher: inout Hasher) { hasher.combine(digest) }
}
