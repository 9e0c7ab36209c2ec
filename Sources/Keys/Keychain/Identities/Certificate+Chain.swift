import COpenSSL
import PKI
import Support

extension Certificate {
    /// The newest certificate for a key, then as many of its issuers as are at hand, nearest first.
    package static func chain(for key: PublicKey, among pool: [Certificate]) -> [Certificate]? {
        func newest(where isWanted: (Certificate) -> Bool) -> Certificate? {
            pool.filter(isWanted).max { $0.notAfter < $1.notAfter }
        }
        guard let leaf = newest(where: { $0.publicKey == key }) else { return nil }
        var chain = [leaf]
        while let last = chain.last, chain.count < 10 {
            // No key appears twice, which ends the chain at a root and at CAs that sign each other.
            let usedKeys = chain.map(\.pin)
            guard let issuer = newest(where: { last.namesAsIssuer($0) && !usedKeys.contains($0.pin) }) else {
                break
            }
            chain.append(issuer)
        }
        return chain
    }

    /// What would make a server refuse this as a client certificate.
    package func clientWarnings(at now: Timestamp) -> [Problem] {
        var warnings: [Problem] = []
        let advice = "it will be presented all the same; if the partner refuses it, ask for a new one"
        if X509_get_extended_key_usage(pointer) & UInt32(XKU_SSL_CLIENT | XKU_ANYEKU) == 0 {
            warnings.append(Problem("the certificate's extended key usage lacks clientAuth", hint: advice))
        }
        if case .rsa(let bits) = publicKey?.algorithm, bits < 2048 {
            warnings.append(
                Problem(
                    "the key is RSA \(bits), too short for most TLS", hint: "ask for RSA 2048, or an EC key"))
        }
        if notAfter < now { warnings.append(Problem("the certificate expired at \(notAfter)", hint: advice)) }
        if now < notBefore {
            warnings.append(Problem("the certificate is not valid until \(notBefore)", hint: advice))
        }
        return warnings
    }
}
