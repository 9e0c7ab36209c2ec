import Arguments
import KeyAgent
import Keychain
import PKI
import Support

private enum KeyType: String, CaseIterable {
    case p256, p384, p521, ed25519, rsa2048, rsa3072, rsa4096

    var algorithm: KeyAlgorithm {
        let bits = Int(rawValue.drop { !$0.isNumber }) ?? 0
        return self == .ed25519 ? .ed25519 : rawValue.hasPrefix("rsa") ? .rsa(bits: bits) : .ec(bits: bits)
    }
}

extension Option {
    fileprivate static let keyType = Option(
        "type", "TYPE", "p256 (the default), p384, p521, ed25519, rsa2048, rsa3072 or rsa4096")
    fileprivate static let again = Option(
        "replace", nil, "Discard a key that is still awaiting its certificate")
}

extension Command {
    static let identityGenerate = withKeychain(
        "identity generate",
        summary: "Make a key in the keychain or a token; any identity of that name stays in use",
        operands: ["NAME"], options: [.keyType, .token, .pinFile, .again, .protection, .group, .exportable],
        example: "pingate identity generate payments --type rsa2048"
    ) { invocation in
        let name = invocation.operands[0]
        let algorithm = (try invocation.choice(.keyType) ?? KeyType.p256).algorithm
        let keychain = try invocation.keychain()
        let pending = SignerName.identity(name).query(.pending)
        guard try invocation.has(.again) || keychain.items(matching: pending).isEmpty else {
            throw KeychainError(
                .duplicateItem, "\(name.quoted) has a key that awaits its certificate",
                hint: "`pingate identity csr` asks for that; add --replace to make another key instead")
        }
        let key: KeyMaterial
        if let uri = invocation.value(of: .token) {
            guard !invocation.has(.exportable) else {
                throw Problem("a token's key cannot be exportable", hint: "leave that out")
            }
            key = try KeyMaterial(
                generating: algorithm, inToken: uri, pin: try invocation.tokenPIN(), label: name)
        } else {
            key = try KeyMaterial(try PrivateKey(generating: algorithm))
        }
        try keychain.perform(.store(try invocation.keeping(key), chain: [], .identity(name), .pending))
        invocation.report(
            "made a key for \(name) (\(algorithm)); `pingate identity csr \(name)` asks for its certificate",
            try keychain.items(matching: pending).first.map(IdentityReport.init).json)
    }
}
