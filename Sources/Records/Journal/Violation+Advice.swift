import Addresses
import PKI
import Support

extension Violation {
    /// The host, with its port if it has one.
    package var destination: String? {
        host.map { host in port.map { Endpoint(host: host, port: $0).description } ?? host.text }
    }

    package var likelyFix: String { fix ?? kind.usualFix }
}

extension ViolationRecord {
    /// A line for a person, as in a chat message.
    package var headline: String {
        let place = violation.destination.map { " at \($0)" } ?? ""
        let caller = violation.caller.map { " for \($0)" } ?? ""
        let repeats = count > 1 ? ", \(count) times" : ""
        return "\(violation.kind) \(violation.action)\(place)\(caller)\(repeats): \(violation.detail)"
    }

    /// The position in the served chain of the certificate at fault. For `untrusted-root` it is the
    /// certificate whose issuer is not trusted.
    package var failingCertificate: Int? {
        guard let chain = violation.chain, !chain.isEmpty else { return nil }
        switch violation.kind {
        case .untrustedRoot: return Self.top(of: chain)
        case .pinMismatch, .pinsExpired: return nil
        default: break
        }
        if let blamed = violation.failingCertificate, chain.indices.contains(blamed) { return blamed }
        switch violation.kind {
        case .expired: return chain.firstIndex { $0.notAfter < time }
        case .notYetValid: return chain.firstIndex { $0.notBefore > time }
        case .hostnameMismatch, .transparency: return 0
        default: return nil
        }
    }

    /// The position of the last certificate that following issuers from the leaf reaches.
    private static func top(of chain: [Certificate]) -> Int {
        var top = 0
        // The steps are bounded, because certificates can name each other as issuers in a cycle.
        for _ in chain.indices {
            guard !chain[top].isSelfIssued, let issuer = chain.firstIndex(where: chain[top].namesAsIssuer)
            else { break }
            top = issuer
        }
        return top
    }
}

extension ViolationKind {
    fileprivate var usualFix: String {
        switch self {
        case .pinMismatch:
            "ask the origin's operator whether its keys changed, and only then add the new pin; "
                + "otherwise someone may be intercepting the connection"
        case .untrustedRoot:
            "if the origin uses a private CA, add it to the rule's `anchors`; if it leaves out an intermediate, "
                + "add that to `intermediates`"
        case .expired: "ask the origin's operator to renew the certificate, and check this machine's clock"
        case .notYetValid: "check this machine's clock, and then ask the origin's operator"
        case .hostnameMismatch: "check the name that the caller asks for, and the rule's `connect_to`"
        case .invalidChain: "send the origin's operator what `pingate probe` prints for the host"
        case .weakCrypto: "ask the origin's operator for a stronger certificate"
        case .revoked: "tell the origin's operator at once; its key may have been stolen"
        case .revocationUnknown: "let the gateway reach the CA's responder, or give the rule a CRL in `crls`"
        case .transparency: "ask for a certificate with SCTs, and check that `transparency_logs` is current"
        case .tlsVersion:
            "ask the origin's operator for TLS 1.2 or later, or lower `transport.min_tls` for this host"
        case .cipherSuite:
            "ask the origin's operator for ECDHE suites, or set `transport.forward_secrecy: false` for this host"
        case .privateAddress: "if the address is expected, allow its range with `private` in the host's rule"
        case .identityRejected:
            "check with `pingate identity show` that the certificate is the one that the partner registered"
        case .identityUnavailable:
            "check `pingate keychain status`, and that `pingate identity list` has the identity"
        case .credentialUnavailable:
            "check that the credential's secret is in the keychain, and that its token URL answers"
        case .denied:
            "if the call is meant, allow it in the host's rule; `pingate explain` shows what decided"
        case .cleartext: "use https://, or set `upgrade: true` or `transport.cleartext: true` for this host"
        case .callerUnknown: "add the service to `callers`, or correct its password or certificate"
        case .hostFronting: "make the caller use one name in CONNECT, SNI and Host"
        case .pinsExpired: "confirm the pins with the origin's operator, and set a later `expires`"
        case .caRefused: "make the caller trust the gateway's ca.pem"
        }
    }
}
