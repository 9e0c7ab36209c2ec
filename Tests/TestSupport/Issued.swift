import Addresses
import COpenSSL
import PKI
import Support

/// A throwaway certificate with its key, made in memory.
package struct Issued: Sendable {
    package let certificate: Certificate
    package let key: PrivateKey
    /// Nearest first, the root included.
    package let issuers: [Certificate]

    package static var currentValidity: ClosedRange<Timestamp> { (.now - .days(1))...(.now + .days(90)) }

    package static func root(_ name: String, key algorithm: KeyAlgorithm = .ec(bits: 256)) throws -> Issued {
        let key = try PrivateKey(generating: algorithm)
        let draft = CertificateDraft(
            commonName: name, role: .authority(pathLength: nil), key: key.publicKey, validity: currentValidity
        )
        return Issued(certificate: try draft.selfSigned(with: key), key: key, issuers: [])
    }

    package func issue(
        _ name: String, as role: CertificateDraft.Role, key algorithm: KeyAlgorithm = .ec(bits: 256),
        validity: ClosedRange<Timestamp> = currentValidity
    ) throws -> Issued {
        let key = try PrivateKey(generating: algorithm)
        let draft = CertificateDraft(commonName: name, role: role, key: key.publicKey, validity: validity)
        return Issued(certificate: try draft.signed(by: identity), key: key, issuers: [certificate] + issuers)
    }

    package func intermediate(_ name: String) throws -> Issued {
        try issue(name, as: .authority(pathLength: nil))
    }

    package func server(
        _ hosts: String..., key algorithm: KeyAlgorithm = .ec(bits: 256),
        validity: ClosedRange<Timestamp> = currentValidity
    ) throws -> Issued {
        let names = try hosts.map { try HostName(parsing: $0) }
        return try issue(hosts[0], as: .server(names), key: algorithm, validity: validity)
    }

    package var identity: Identity { Identity(certificate: certificate, issuers: issuers, signer: key) }

    /// What a well-configured peer sends: everything but the root.
    package var chain: [Certificate] { [certificate] + issuers.dropLast() }
    package var chainPEM: String { chain.map(\.pem).joined() }

    package var keyPEM: String {
        printedText { PEM_write_bio_PrivateKey($0, key.pointer, nil, nil, 0, nil, nil) }
    }
}
