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
            "if the origin uses a private CA, confirm it with the operator, save it as partner-ca.pem and set "
                + "`anchors: partner-ca.pem`; if it leaves out an intermediate, save that as issuer.pem and set "
                + "`intermediates: issuer.pem`"
        case .expired: "ask the origin's operator to renew the certificate, and check this machine's clock"
        case .notYetValid: "check this machine's clock, and then ask the origin's operator"
        case .hostnameMismatch:
            "first confirm the name with the partner, and check the rule's `connect_to`; "
                + "`pingate probe` gives the setting that would accept the certificate"
        case .invalidChain: "send the origin's operator what `pingate probe` prints for the host"
        case .weakCrypto:
            "ask the origin's operator for a stronger certificate; for RSA 1024 or SHA-1, until then, "
                + SettingAdvice.loosening("transport.weak_certificates: true")
        case .revoked: "tell the origin's operator at once; its key may have been stolen"
        case .revocationUnknown:
            "let the gateway reach the CA's responder, or save its CRL as issuer.crl and set `crls: issuer.crl`"
        case .transparency:
            "check that `transparency_logs` is current, and ask for a certificate with SCTs, or "
                + SettingAdvice.loosening("transport.transparency: false")
        case .tlsVersion:
            "ask the origin's operator for TLS 1.2 or later, or "
                + SettingAdvice.loosening("transport.min_tls: \"1.0\"")
        case .cipherSuite:
            "ask the origin's operator for ECDHE suites, or "
                + SettingAdvice.loosening("transport.forward_secrecy: false")
        case .privateAddress: "if the address is expected, " + SettingAdvice.loosening("private: true")
        case .identityRejected:
            "check with `pingate identity show` that the certificate is the one that the partner registered"
        case .identityUnavailable:
            "check `pingate keychain status`, and that `pingate identity list` has the identity"
        case .credentialUnavailable:
            "check that the credential's secret is in the keychain, and that its token URL answers"
        case .denied:
            "if the call is meant, give the host a rule with `action: allow`; `pingate explain` shows what decided"
        case .cleartext:
            "use https:// or set `upgrade: true`; if the host has no TLS, "
                + SettingAdvice.loosening("transport.cleartext: true")
        case .callerUnknown: "add the service to `callers`, or correct its password or certificate"
        case .hostFronting: "make the caller use one name in CONNECT, SNI and Host"
        case .pinsExpired:
            "confirm the pins with the origin's operator, and set a later `expires: YYYY-MM-DD` under `pins`"
        case .requestDenied: "if the call is meant, add an entry for it to the rule's `requests`"
        case .caRefused: "make the caller trust the gateway's ca.pem"
        }
    }
}
