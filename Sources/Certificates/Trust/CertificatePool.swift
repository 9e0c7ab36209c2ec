import COpenSSL
import PKI
import Support

/// An immutable set of certificates, indexed by subject. Copying, hashing and comparing take constant time.
package struct CertificatePool: Hashable, Sendable {
    /// The certificates in the order given, without repeats.
    package let certificates: [Certificate]
    /// Whether these are the system's public roots, under which Apple's limit on lifetime is shorter.
    package let isSystem: Bool
    /// The certificates that the file marks as not trusted.
    let distrusted: [Certificate]
    /// Their keys. Among anchors, they spoil any path that has one of them.
    package let distrustedKeys: Set<Pin>
    private let bySubject: [UInt: [Certificate]]
    /// Stands for the whole pool, in any order, when it is hashed or compared.
    private let digest: [UInt8]

    /// The file's certificates, without those that it distrusts for `role`.
    package init(_ file: KeyFile, for role: PeerRole = .server, isSystem: Bool = false) throws(Problem) {
        let distrusted = file.distrusted(for: role)
        let keys = Set(distrusted.map(\.pin))
        let trusted = try file.certificates().filter { keys.isEmpty || !keys.contains($0.pin) }
        self.init(trusted, isSystem: isSystem, distrusting: distrusted)
    }

    package init(
        _ certificates: [Certificate], isSystem: Bool = false, distrusting distrusted: [Certificate] = []
    ) {
        self.certificates = certificates.distinct
        self.distrusted = distrusted
        distrustedKeys = Set(distrusted.map(\.pin))
        self.isSystem = isSystem
        bySubject = Dictionary(grouping: self.certificates) { Self.key($0.subjectName) }
        let digests = (self.certificates.map(\.der.sha256) + distrustedKeys.map(\.digest))
            .sorted { $0.lexicographicallyPrecedes($1) }
        digest = (digests.joined() + [isSystem ? 1 : 0]).sha256
    }

    package func contains(_ certificate: Certificate) -> Bool {
        named(certificate.subjectName).contains(certificate)
    }

    /// Whether `other` has every certificate that this has, and distrusts no key that this does not.
    package func trustsNoMore(than other: CertificatePool) -> Bool {
        certificates.allSatisfy(other.contains) && distrustedKeys.isSuperset(of: other.distrustedKeys)
    }

    /// This pool without the CAs that none of `others` has, by name and key, and with all that they distrust.
    package func narrowed(to others: [CertificatePool]) -> CertificatePool {
        let kept = certificates.filter { own in
            others.contains { other in other.named(own.subjectName).contains { $0.pin == own.pin } }
        }
        let marked = (distrusted + others.flatMap(\.distrusted)).distinct
        return CertificatePool(kept, isSystem: isSystem, distrusting: marked)
    }

    /// The certificates whose subject is this `X509_NAME`.
    func named(_ name: OpaquePointer?) -> [Certificate] {
        bySubject[Self.key(name), default: []].filter {
            X509_NAME_cmp($0.subjectName, name) == 0
        }
    }

    private static func key(_ name: OpaquePointer?) -> UInt { X509_NAME_hash_ex(name, nil, nil, nil) }

    package static func == (left: Self, right: Self) -> Bool { left.digest == right.digest }
    package func hash(into hasher: inout Hasher) { hasher.combine(digest) }
}
