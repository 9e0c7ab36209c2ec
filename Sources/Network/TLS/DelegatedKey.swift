import COpenSSL
import PKI
import Support

/// An `EVP_PKEY` that has only the public half, and asks a `Signer` for each signature.
final class DelegatedKey {
    /// What the provider holds in place of key material.
    final class Delegate {
        let signer: any Signer
        var hasSigned = false
        var failure: Problem?

        init(_ signer: any Signer) { self.signer = signer }

        func sign(_ message: [UInt8], using scheme: SignatureScheme) -> [UInt8]? {
            do {
                let signature = try signer.sign(message, using: scheme)
                hasSigned = true
                return signature
            } catch {
                failure = error
                return nil
            }
        }
    }

    let pointer: OpaquePointer
    private let delegate: Delegate

    var publicKey: PublicKey { delegate.signer.publicKey }
    var hasSigned: Bool { delegate.hasSigned }
    var failure: Problem? { delegate.failure }

    init(_ signer: any Signer) throws(OpenSSLError) {
        delegate = Delegate(signer)
        let algorithm = EVP_PKEY_get0_type_name(signer.publicKey.pointer)
        let library: OpaquePointer = try require(SignerProvider.library)
        let context: OpaquePointer = try require(EVP_PKEY_CTX_new_from_name(library, algorithm, nil))
        defer { EVP_PKEY_CTX_free(context) }
        var parameters = [
            OSSL_PARAM_construct_octet_string(
                SignerProvider.cString(SignerProvider.delegateParameter),
                Unmanaged.passUnretained(delegate).toOpaque(), 0),
            OSSL_PARAM_construct_end(),
        ]
        var key: OpaquePointer?
        try require(EVP_PKEY_fromdata_init(context))
        try require(EVP_PKEY_fromdata(context, &key, SignerProvider.everything, &parameters))
        pointer = try require(key)
    }

    deinit { EVP_PKEY_free(pointer) }
}
