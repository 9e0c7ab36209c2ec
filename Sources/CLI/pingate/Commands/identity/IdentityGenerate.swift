import Arguments
import Installation
import Keychain
import PKI
import Policy
import Support

extension Option {
    fileprivate static let keyType = Option(
        "type", "TYPE",
        "p256 (the default), p384, p521, ed25519, rsa2048, rsa3072, rsa4096, mldsa44, mldsa65 or mldsa87")
    fileprivate static let replacePending = Option(
        "replace", nil, "Discard a key that is still awaiting its certificate")
}

extension Command {
    static let identityGenerate = withKeychain(
        "identity generate",
        summary: "Make a key in the keychain or a token; any identity of that name stays in use",
        operands: ["NAME"],
        options: [.keyType, .token, .pinFile, .replacePending, .protection, .group, .exportable],
        example: "pingate identity generate payments --type rsa2048"
    ) { invocation in
        let name = invocation.operands[0]
        let algorithm = (try invocation.choice(.keyType) ?? KeyType.p256).algorithm
        if let obstacle = algorithm.obstacle { throw obstacle }
        let pending = try invocation.identities().addPendingKey(
            for: name, replacing: invocation.has(.replacePending)
        ) {
            try invocation.applyingKeyOptions(to: invocation.generateKey(algorithm, label: name))
        }
        invocation.report(
            "made a key for \(name) (\(algorithm)); `pingate identity csr \(name)` asks for its certificate",
            pending.json)
    }
}

extension Invocation {
    /// Makes the key in the token that `--token` names, or else in memory.
    fileprivate func generateKey(_ algorithm: KeyAlgorithm, label: String) throws -> KeyMaterial {
        guard let uri = value(of: .token) else {
            return try KeyMaterial(try PrivateKey(generating: algorithm))
        }
        guard !has(.exportable) else {
            throw Problem("a token's key cannot be exportable", hint: "leave that out")
        }
        return try KeyMaterial(generating: algorithm, inToken: uri, pin: try tokenPIN(), label: label)
    }
}
