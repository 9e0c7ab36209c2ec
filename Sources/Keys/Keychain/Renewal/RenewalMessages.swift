import PKI
import Support

/// What begins a renewal.
package struct RenewalPlan: Sendable, Packable {
    let request: CertificateRequest
    /// Nil for a key like the one in use.
    let algorithm: KeyAlgorithm?
    /// The state on which the renewal was decided. It begins only if that still stands.
    let basis: RenewalStanding
    let lease: RenewalLease

    package init(
        request: CertificateRequest, algorithm: KeyAlgorithm?, basis: RenewalStanding, lease: RenewalLease
    ) {
        self.request = request
        self.algorithm = algorithm
        self.basis = basis
        self.lease = lease
    }

    package func pack(into packer: inout Packer) { packer.put(request, algorithm, basis, lease) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(
            request: try unpacker.take(), algorithm: try unpacker.take(), basis: try unpacker.take(),
            lease: try unpacker.take())
    }
}

/// What an issuer gave for a request, not yet checked.
package struct RenewalAnswer: Sendable, Packable {
    package static let sizeLimit = 256 << 10

    /// The request, in DER.
    let request: [UInt8]
    /// PEM, DER or PKCS#7.
    let certificates: [UInt8]
    /// Whether the certificate may come from another CA than the one in use.
    package var mayChangeIssuer = false
    /// Whether the certificate may end no later than the one in use.
    package var mayEndSooner = false

    package init(to request: [UInt8], certificates: [UInt8]) {
        self.request = request
        self.certificates = certificates
    }

    package func pack(into packer: inout Packer) {
        packer.put(request, certificates, mayChangeIssuer, mayEndSooner)
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(to: try unpacker.take(), certificates: try unpacker.take())
        mayChangeIssuer = try unpacker.take()
        mayEndSooner = try unpacker.take()
    }
}

/// Only the keys that can be made have a packed form.
extension KeyAlgorithm: Packable {
    package func pack(into packer: inout Packer) {
        switch self {
        case .rsa(let bits): packer.put("rsa", bits)
        case .ec(let bits): packer.put("ec", bits)
        case .ed25519: packer.put("ed25519", 0)
        case .mlDSA(let kind): packer.put(kind.rawValue, 0)
        case .rsaPSS, .other: packer.put("other", 0)
        }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        let family: String = try unpacker.take()
        let bits: Int = try unpacker.take()
        switch (family, bits) {
        case ("rsa", 2048...8192): self = .rsa(bits: bits)
        case ("ec", 256...521): self = .ec(bits: bits)
        case ("ed25519", _): self = .ed25519
        default:
            guard let kind = MLDSA(rawValue: family) else { throw Malformed() }
            self = .mlDSA(kind)
        }
    }
}

extension Problem: Packable {
    package func pack(into packer: inout Packer) { packer.put(description, hint) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(try unpacker.take(), hint: try unpacker.take())
    }
}
