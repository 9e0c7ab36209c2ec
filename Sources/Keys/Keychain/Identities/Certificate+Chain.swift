import COpenSSL
import PKI
import Support

extension Certificate {
    /// The newest certificate for a key, then as many of its issuers as are at hand, nearest first. Of a CA's
    /// several certificates, one that is valid when the chain is first used comes before a newer one.
    package static func chain(for key: PublicKey, among pool: [Certificate]) -> [Certificate]? {
        func newest(where isWanted: (Certificate) -> Bool) -> Certificate? {
            pool.filter(isWanted).max { $0.notAfter < $1.notAfter }
        }
        guard let leaf = newest(where: { $0.publicKey == key }) else { return nil }
        let firstUse = max(leaf.notBefore, .now)
        var chain = [leaf]
        while let last = chain.last, chain.count < 10 {
            // No key appears twice, which ends the chain at a root and at CAs that sign each other.
            let usedKeys = chain.map(\.pin)
            func isIssuer(_ ca: Certificate) -> Bool { last.namesAsIssuer(ca) && !usedKeys.contains(ca.pin) }
            let valid = newest { isIssuer($0) && $0.validity(at: firstUse) == .valid }
            guard let issuer = valid ?? newest(where: isIssuer) else { break }
            chain.append(issuer)
        }
        return chain
    }

    /// What would make a server refuse this as a client certificate, which is stored as the version `stage`.
    package func clientWarnings(under issuer: Certificate?, at now: Timestamp, as stage: Stage) -> [Problem] {
        var warnings: [Problem] = []
        let advice = "it will be presented all the same; if the partner refuses it, ask for a new one"
        if !isForClients {
            warnings.append(Problem("the certificate's extended key usage lacks clientAuth", hint: advice))
        }
        if let warning = publicKey?.clientWarning { warnings.append(warning) }
        let outcome =
            switch stage {
            case .current: advice
            case .next: "the one in use stays until then, when this one takes over by itself"
            default: "it is stored, but is not put in use"
            }
        let faults = [
            dateFault(at: now).map { "the certificate \($0)" },
            issuer.flatMap { ca in ca.dateFault(at: now).map { "its CA \(ca.subject.quoted) \($0)" } },
        ]
        return warnings + faults.compactMap(\.self).map { Problem($0, hint: outcome) }
    }

    private func dateFault(at now: Timestamp) -> String? {
        switch validity(at: now) {
        case .expired: "expired at \(notAfter)"
        case .early: "is not valid until \(notBefore)"
        case .valid: nil
        }
    }
}

extension PublicKey {
    /// OpenSSL's names for the curves that TLS 1.3 signs with.
    private static let usualCurves = [SN_X9_62_prime256v1, SN_secp384r1, SN_secp521r1]

    fileprivate var clientWarning: Problem? {
        switch algorithm {
        case .rsa(..<2048), .rsaPSS(..<2048):
            return Problem(
                "the key is \(algorithm), too short for most TLS", hint: "ask for RSA 2048, or an EC key")
        case .ec:
            var name = [CChar](repeating: 0, count: 64)
            var length = 0
            EVP_PKEY_get_group_name(pointer, &name, name.count, &length)
            let curve = String(decoding: name.prefix(length).map(UInt8.init(bitPattern:)), as: UTF8.self)
            if Self.usualCurves.contains(curve) { return nil }
            guard let extra = ExtraCurve(of: self) else {
                return Problem(
                    "the key is on the curve \(curve.quoted), which the gateway cannot offer",
                    hint: "ask for a P-256 key")
            }
            return Problem(
                "the key is on the curve \(curve.quoted), which TLS 1.3 cannot use",
                hint: "ask for a P-256 key, or give its hosts `transport.extra_curves: [\(extra)]` "
                    + "and `transport.max_tls: \"1.2\"`, which lowers security")
        case .rsa, .rsaPSS, .ed25519, .mlDSA, .other:
            return nil
        }
    }
}
