import COpenSSL
import PKI
import Support

/// The weakest keys and signatures that are accepted: RSA 2048, EC 256, Ed25519 or ML-DSA, and SHA-2.
struct CryptoFloor {
    /// Lowers the floor to RSA 1024 and SHA-1.
    let allowsWeak: Bool

    func keyFault(of certificate: Certificate) -> Finding? {
        guard let key = certificate.publicKey else {
            return Self.libraryFault(of: certificate)
                ?? finding(certificate, "has a key that cannot be read", isExcusable: false)
        }
        let algorithm = key.algorithm
        switch algorithm {
        case .rsa(let bits), .rsaPSS(let bits):
            let minimum = allowsWeak ? 1024 : 2048
            guard bits >= minimum else {
                let fault = "has an \(algorithm) key, below the minimum of \(minimum) bits"
                return finding(certificate, fault, isExcusable: bits >= 1024 && bits.isMultiple(of: 8))
            }
            // An odd size is the mark of a faulty key generator.
            if bits.isMultiple(of: 8) { return nil }
            return finding(
                certificate, "has an \(algorithm) key, not a whole number of bytes", isExcusable: false)
        case .ec(let bits):
            if bits >= 256 { return nil }
            return finding(
                certificate, "has an \(algorithm) key, below the minimum of 256 bits", isExcusable: false)
        case .ed25519, .mlDSA:
            return nil
        case .other(let name, _):
            if name != "DSA", EVP_PKEY_get_security_bits(key.pointer) >= 128 { return nil }
            return finding(
                certificate, "has a \(algorithm) key, a kind that is not accepted", isExcusable: false)
        }
    }

    func signatureFault(of certificate: Certificate) -> Finding? {
        var digest = NID_undef
        var strength: Int32 = 0
        let isKnown = X509_get_signature_info(certificate.pointer, &digest, nil, &strength, nil) == 1
        if isKnown, strength >= 112 || (allowsWeak && digest == NID_sha1) { return nil }
        let name = OBJ_nid2sn(digest).map { String(cString: $0) } ?? "an unknown digest"
        return finding(
            certificate, "is signed with \(name), which is weaker than SHA-2", isExcusable: digest == NID_sha1
        )
    }

    /// The certificate's key or signature is ML-DSA, and this library is too old to judge it.
    static func libraryFault(of certificate: Certificate) -> Finding? {
        guard let obstacle = certificate.keyObstacle ?? certificate.signatureObstacle else { return nil }
        return Finding(
            kind: .weakCrypto, detail: obstacle.message, fix: obstacle.hint ?? "", certificate: certificate)
    }

    /// For the signature on a CRL or an OCSP response, given as OpenSSL's identifier of the algorithm.
    func admits(signatureAlgorithm: Int32) -> Bool {
        var digest = NID_undef
        OBJ_find_sigid_algs(signatureAlgorithm, &digest, nil)
        switch digest {
        case NID_md2, NID_md4, NID_md5: return false
        case NID_sha1: return allowsWeak
        default: return true
        }
    }

    /// A fault is excusable if `allowsWeak` would admit it, and the fix then names that setting.
    private func finding(_ certificate: Certificate, _ fault: String, isExcusable: Bool) -> Finding {
        let exception = "; until then, \(SettingAdvice.loosening("transport.weak_certificates: true"))"
        return Finding(
            kind: .weakCrypto, detail: "\(certificate.label) \(fault)",
            fix: "ask for a certificate with RSA 2048, EC 256 or Ed25519, signed with SHA-2"
                + (isExcusable ? exception : ""),
            certificate: certificate)
    }
}
