enum TokenKey {
    static func encryptNewKey(to secret: UnlockSecret) throws(KeychainError) -> [UInt8] {
        throw KeychainError(.unimplemented, "this build cannot use a PKCS#11 token")
    }

    static func decrypt(_ encrypted: [UInt8], with secret: UnlockSecret) throws(KeychainError) -> Secret {
        throw KeychainError(.unimplemented, "this build cannot use a PKCS#11 token")
    }
}
