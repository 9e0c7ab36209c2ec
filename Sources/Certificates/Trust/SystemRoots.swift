import PKI
import Support

/// The bundle of root certificates that the operating system maintains.
package enum SystemRoots {
    private static let places: [FilePath] = [
        "/etc/ssl/certs/ca-certificates.crt",  // Debian, Ubuntu and Alpine.
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora and its relatives.
        "/etc/pki/tls/certs/ca-bundle.crt",  // Their older releases.
        "/etc/ssl/ca-bundle.pem",  // openSUSE.
        "/etc/ssl/cert.pem",
    ]

    /// `SSL_CERT_FILE`, else the first of the usual places that exists.
    package static func file() throws(Problem) -> FilePath {
        if let chosen = environmentVariable("SSL_CERT_FILE") { return FilePath(chosen) }
        guard let found = places.first(where: \.exists) else {
            throw Problem(
                "this system has no bundle of root certificates",
                hint: "install the ca-certificates package, or set SSL_CERT_FILE to a bundle")
        }
        return found
    }

    package static func load() throws(Problem) -> CertificatePool {
        try CertificatePool(KeyFile(reading: file()), isSystem: true)
    }
}
