import COpenSSL

/// Keeps openssl.cnf from moving the policy either way, or loading code. Call before any other use of OpenSSL.
package func ignoreSystemOpenSSLSettings() {
    OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_LOAD_CONFIG) | UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
}
