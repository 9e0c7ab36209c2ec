import COpenSSL
import PKI

/// The reasons for revocation that a CRL covers, as the bits of `ReasonFlags`.
struct Reasons: OptionSet {
    let rawValue: UInt16

    /// Bit 0 is unused.
    static let all = Reasons(rawValue: 0x1FE)
}

extension Reasons {
    /// A missing bit string means all reasons.
    init(_ bits: UnsafePointer<ASN1_BIT_STRING>?) {
        let set = (1...8).filter { bits == nil || ASN1_BIT_STRING_get_bit(bits, $0) == 1 }
        self.init(rawValue: set.reduce(0) { $0 | 1 << $1 })
    }
}

/// Where a certificate says that its CRLs are.
struct DistributionPoint {
    var names: [GeneralName]
    var reasons = Reasons.all
    /// Who signs the CRLs. Empty if the certificate's issuer does.
    var listIssuers: [GeneralName] = []

    /// From a `DIST_POINT_NAME`, which may be relative to the name of the CRL's issuer.
    static func names(_ name: UnsafeMutablePointer<DIST_POINT_NAME>?, relativeTo issuer: OpaquePointer?)
        -> [GeneralName]
    {
        guard let name else { return [] }
        let isFullName = name.pointee.type == 0
        if isFullName { return GeneralName.all(in: name.pointee.name.fullname) }
        if issuer != nil { DIST_POINT_set_dpname(name, issuer) }
        return [DirectoryName(copying: name.pointee.dpname).map(GeneralName.directory) ?? .other(der: [])]
    }
}

extension Certificate {
    /// The points that the certificate names, then the one that RFC 5280, 6.3.3, assumes: the issuer itself.
    var distributionPoints: [DistributionPoint] {
        let named = extensions.elements(of: NID_crl_distribution_points) {
            let point = $0.load(as: DIST_POINT.self)
            let listIssuers = GeneralName.all(in: point.CRLissuer)
            let base = if case .directory(let name) = listIssuers.first { name.pointer } else { issuerName }
            return DistributionPoint(
                names: DistributionPoint.names(point.distpoint, relativeTo: base),
                reasons: Reasons(point.reasons),
                listIssuers: listIssuers)
        }
        var points = named ?? []
        if let issuer = DirectoryName(copying: issuerName) {
            points.append(DistributionPoint(names: [.directory(issuer)]))
        }
        return points
    }
}

extension Extensions {
    /// Where delta CRLs are published. Both certificates and complete CRLs can have this extension.
    var deltaAddresses: [String] {
        let points = elements(of: NID_freshest_crl) {
            DistributionPoint.names($0.load(as: DIST_POINT.self).distpoint, relativeTo: nil)
        }
        return points?.joined().compactMap(\.webAddress) ?? []
    }
}

/// Which certificates a CRL speaks for: its issuing distribution point.
struct ListScope: Equatable {
    private var names: [GeneralName] = []
    private var reasons = Reasons.all
    private var coversLeaves = true
    private var coversAuthorities = true
    private var isIndirect = false

    /// Nil if the extension is there but cannot be read.
    init?(extensions: Extensions, issuer: OpaquePointer?) {
        guard extensions.contains(NID_issuing_distribution_point) else { return }
        let read = extensions.decoded(NID_issuing_distribution_point) {
            ListScope($0.load(as: ISSUING_DIST_POINT.self), issuer: issuer)
        }
        guard let read else { return nil }
        self = read
    }

    private init(_ point: ISSUING_DIST_POINT, issuer: OpaquePointer?) {
        names = DistributionPoint.names(point.distpoint, relativeTo: issuer)
        reasons = Reasons(point.onlysomereasons)
        coversLeaves = point.onlyCA <= 0 && point.onlyattr <= 0
        coversAuthorities = point.onlyuser <= 0 && point.onlyattr <= 0
        isIndirect = point.indirectCRL > 0
    }

    /// The reasons for which a CRL of this scope, from `issuer`, speaks for the certificate (RFC 5280, 6.3.3).
    func reasons(for certificate: Certificate, at points: [DistributionPoint], issuer: OpaquePointer?)
        -> Reasons
    {
        guard certificate.assertsAuthority ? coversAuthorities : coversLeaves else { return [] }
        let matching = points.filter { point in
            let isRightIssuer =
                point.listIssuers.isEmpty
                ? X509_NAME_cmp(issuer, certificate.issuerName) == 0
                : isIndirect && point.listIssuers.contains { $0.isDirectory(issuer) }
            let wanted = point.names.isEmpty ? point.listIssuers : point.names
            return isRightIssuer && (names.isEmpty || names.contains(where: wanted.contains))
        }
        return matching.reduce(into: Reasons()) { $0.formUnion($1.reasons) }.intersection(reasons)
    }
}
