import Arguments
import Installation
import Keychain
import PKI
import Support

extension Option {
    fileprivate static let stage = Option(
        "stage", nil, "Keep it as the next version, until `identity activate`")
}

extension Command {
    static let identityImport = withKeychain(
        "identity import",
        summary: "Add or replace a client identity, or attach the certificate issued for its key",
        operands: ["NAME", "FILE…"],
        options: [
            .stage, .passwordFile, .keyPasswordFile, .keyChoice, .protection, .group, .exportable, .token,
            .pinFile,
        ],
        example: "pingate identity import payments bank.p12 --password-file pw"
    ) { invocation in
        let name = invocation.operands[0]
        let parts = try invocation.identityParts(in: Array(invocation.operands.dropFirst()))
        let new = try invocation.identityImport(of: parts)
        let stored = try invocation.identities().add(new, as: name, staging: invocation.has(.stage))
        guard let stored, let leaf = stored.chain.first else { return }
        let issuer = stored.chain.dropFirst().first
        for warning in leaf.clientWarnings(under: issuer, at: .now, as: stored.item.stage ?? .current) {
            Terminal.warning(warning)
        }
        for warning in parts.warnings(leavingOutAllBut: stored.chain) { Terminal.warning(warning) }
        invocation.report("imported \(stored.summary)", stored.json)
    }
}

extension Invocation {
    /// The key is in the token that `--token` names, or among `parts`, or else already in the keychain.
    fileprivate func identityImport(of parts: IdentityParts) throws -> ClientIdentities.Import {
        if let uri = value(of: .token) {
            let (key, chain) = try KeyMaterial.existing(
                inToken: uri, pin: try tokenPIN(), among: parts.certificates)
            return .key(try applyingKeyOptions(to: key), chain: chain)
        }
        if !parts.keys.isEmpty {
            let (key, chain) = try parts.assembled()
            return .key(try applyingKeyOptions(to: KeyMaterial(key)), chain: chain)
        }
        if let option = [Option.protection, .group, .exportable].first(where: has) {
            throw Problem(
                "--\(option.name) applies to a private key, and there is none here", hint: "leave it out")
        }
        return .certificates(parts.certificates)
    }
}
