import COpenSSL
import PKI
import Support

extension Certificate {
    /// The newest certificate for a key, then as many of its issuers as are at hand, nearest first.
    package static func chain(for key: PublicKey, among pool: [Certificate]) -> [Certificate]? {
        guard let leaf = pool.filter({ $0.publicKey == key }).max(by: { $0.notAfter < $1.notAfter }) else {
            return nil
        }
        var chain = [leaf]
        while let last = chain.last, chain.count < 10,
            let issuer = pool.filter({ candidate in
                last.namesAsIssuer(candidate) && !chain.contains { $0.pin == candidate.pin }
            }).max(by: { $0.notAfter < $1.notAfter })
        {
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
