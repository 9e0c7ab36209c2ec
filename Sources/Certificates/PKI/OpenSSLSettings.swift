import COpenSSL

/// The library that was loaded, such as `OpenSSL 3.0.19 27 Jan 2026`.
package var openSSLVersion: String { String(cString: OpenSSL_version(OPENSSL_VERSION)) }

/// Keeps the system's openssl.cnf from changing the TLS policy or loading code. Call it before any other use
/// of OpenSSL.
package func ignoreSystemOpenSSLSettings() {
    OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_LOAD_CONFIG) | UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
}
