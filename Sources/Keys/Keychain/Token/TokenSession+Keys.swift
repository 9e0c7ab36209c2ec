import COpenSSL
import CP11Kit
import PKI
import Support

extension TokenSession {
    enum KeyOperation: String {
        case sign, decrypt
    }

    /// Makes a key pair whose private half can do `usage` (sign or decrypt), and can never be read.
    func generate(_ algorithm: KeyAlgorithm, named name: TokenTemplate, for usage: CK_ATTRIBUTE_TYPE)
        throws(KeychainError) -> PublicKey
    {
        // Other usages are left to the token: a TPM makes RSA signatures by decrypting.
        var publicHalf = name.with([CKA_TOKEN: true])
        let privateHalf = name.with([
            CKA_TOKEN: true, CKA_PRIVATE: true, CKA_SENSITIVE: true, CKA_EXTRACTABLE: false, usage: true,
        ])
        var mechanism = CK_MECHANISM()
        switch algorithm {
        case .rsa(let bits):
            mechanism.mechanism = CKM_RSA_PKCS_KEY_PAIR_GEN
            publicHalf = publicHalf.with(CKA_MODULUS_BITS, number: CK_ULONG(clamping: bits))
            publicHalf[CKA_PUBLIC_EXPONENT] = [1, 0, 1]
        case .ec(let bits):
            mechanism.mechanism = CKM_EC_KEY_PAIR_GEN
            publicHalf[CKA_EC_PARAMS] = DER.object(EC_curve_nist2nid("P-\(bits)"))
        case .ed25519:
            mechanism.mechanism = CKM_EC_EDWARDS_KEY_PAIR_GEN
            publicHalf[CKA_EC_PARAMS] = DER.object(NID_ED25519)
        case .rsaPSS, .mlDSA, .other:
            throw KeychainError(
                .parameter, "\(algorithm) keys cannot be made in a token", hint: "use RSA, ECDSA or Ed25519")
        }
        var publicKey = CK_OBJECT_HANDLE(0)
        var privateKey = CK_OBJECT_HANDLE(0)
        // A smart card can take minutes over an RSA key.
        let status = Watchdog.shared.pause {
            publicHalf.withAttributes { publicAttributes, publicCount in
                privateHalf.withAttributes {
                    functions.C_GenerateKeyPair?(
                        handle, &mechanism, publicAttributes, publicCount, $0, $1, &publicKey, &privateKey)
                }
            }
        }
        try Self.check(status, "make the \(algorithm) key")
        return try self.publicKey(in: publicKey)
    }

    func publicKey(in object: CK_OBJECT_HANDLE) throws(KeychainError) -> PublicKey {
        let type = try attribute(CKA_KEY_TYPE, of: object)
        let algorithm: [UInt8]
        let encodings: [[UInt8]]
        if type == withUnsafeBytes(of: CKK_RSA, Array.init) {
            let modulus = DER.integer(try attribute(CKA_MODULUS, of: object))
            let exponent = DER.integer(try attribute(CKA_PUBLIC_EXPONENT, of: object))
            algorithm = DER.sequence(DER.object(NID_rsaEncryption), DER.null)
            encodings = [DER.sequence(modulus, exponent)]
        } else {
            if type == withUnsafeBytes(of: CKK_EC_EDWARDS, Array.init) {
                algorithm = DER.sequence(DER.object(NID_ED25519))
            } else {
                let curve = try attribute(CKA_EC_PARAMS, of: object)
                algorithm = DER.sequence(DER.object(NID_X9_62_id_ecPublicKey), curve)
            }
            // The standard wraps the point in an OCTET STRING, whose header is two or three bytes long.
            // Some tokens give the point bare.
            let point = try attribute(CKA_EC_POINT, of: object)
            let unwrapped = [2, 3].map { Array(point.dropFirst($0)) }.filter { DER.octetString($0) == point }
            encodings = unwrapped + [point]
        }
        for bits in encodings {
            if let key = PublicKey(der: DER.sequence(algorithm, DER.bitString(bits))) { return key }
        }
        throw KeychainError(
            .parameter, "the token's key is of an unknown kind", hint: "use RSA, ECDSA or Ed25519")
    }

    /// Has the token sign or decrypt `input` with one of its private keys.
    func perform<Parameters: BitwiseCopyable>(
        _ operation: KeyOperation, on input: [UInt8], with key: CK_OBJECT_HANDLE, by type: CK_MECHANISM_TYPE,
        _ parameters: Parameters
    ) throws(KeychainError) -> Secret {
        let begin = operation == .sign ? functions.C_SignInit : functions.C_DecryptInit
        let finish = operation == .sign ? functions.C_Sign : functions.C_Decrypt
        let inputCount = CK_ULONG(input.count)
        // Signing cards want the PIN again for each use of a key. Older drivers do not know the attribute.
        let alwaysAuthenticates = (try? attribute(CKA_ALWAYS_AUTHENTICATE, of: key))?.contains { $0 != 0 }
        var input = input
        var parameters = parameters
        return try Secret(capacity: 2048) { output throws(KeychainError) in
            var count = CK_ULONG(output.count)
            let status = try withUnsafeMutableBytes(of: &parameters) {
                bytes throws(KeychainError) -> CK_RV? in
                var mechanism = CK_MECHANISM(
                    mechanism: type, pParameter: bytes.isEmpty ? nil : bytes.baseAddress,
                    ulParameterLen: CK_ULONG(bytes.count))
                let begun = begin?(handle, &mechanism, key)
                guard begun == CKR_OK else { return begun }
                if alwaysAuthenticates == true { try presentPIN(as: CKU_CONTEXT_SPECIFIC) }
                return finish?(handle, &input, inputCount, output.baseAddress, &count)
            }
            try Self.check(status, operation.rawValue)
            return Int(clamping: count)
        }
    }
}
