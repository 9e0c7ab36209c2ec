import COpenSSL
import Support

/// Post-quantum key exchange and signatures, which OpenSSL has from version 3.5 on.
package enum PostQuantum {
    /// The library that is loaded is asked, since a binary that was built on 3.0 also runs with 3.5.
    package static let isAvailable = ["X25519MLKEM768", MLDSA.level65.rawValue].allSatisfy { name in
        let algorithm = EVP_KEYMGMT_fetch(nil, name, nil)
        defer { EVP_KEYMGMT_free(algorithm) }
        ERR_clear_error()
        return algorithm != nil
    }

    /// The error for something that this library cannot do, such as `an ML-DSA-65 key`.
    package static func missing(for subject: String) -> Problem {
        let inUse = String(cString: OpenSSL_version(OPENSSL_VERSION_STRING))
        return Problem(
            "\(subject) needs OpenSSL 3.5 or later, and this system has \(inUse)",
            hint: "run pingate in its container image, or on a system such as Debian 13")
    }
}
