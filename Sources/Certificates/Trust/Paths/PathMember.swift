import PKI

/// A certificate in its place on a path.
struct PathMember {
    let path: [Certificate]
    let position: Int

    var certificate: Certificate { path[position] }
    var isLeaf: Bool { position == 0 }
    var isAnchor: Bool { position == path.count - 1 }
    /// The certificates above this one, nearest first.
    var issuers: ArraySlice<Certificate> { path[(position + 1)...] }
    /// The certificate that signed this one. An anchor stands for its own issuer.
    var issuer: Certificate { issuers.first ?? certificate }

    /// How messages name the certificate, with its role.
    var title: String {
        if isLeaf { return "the certificate \(certificate.label)" }
        if isAnchor { return "the anchor \(certificate.label)" }
        return "the intermediate \(certificate.label)"
    }
}
