import Arguments
import KeyAgent
import Keychain
import PKI
import Support

extension Command {
    static let identityImport = withKeychain(
        "identity import",
        summary: "Add or replace a client identity, or attach the certificate issued for its key",
        operands: ["NAME", "FILE…"],
        options: [.passwordFile, .protection, .group, .exportable, .token, .pinFile],
        example: "pingate identity import payments bank.p12 --password-file pw"
    ) { invocation in
        let (name, files) = (invocation.operands[0], Array(invocation.operands.dropFirst()))
        let parts = try invocation.identityParts(in: files)
        let request: Request
        if let uri = invocation.value(of: .token) {
            let (key, publicKey) = try KeyMaterial.existing(inToken: uri, pin: try invocation.tokenPIN())
            guard let chain = Certificate.chain(for: publicKey, among: parts.certificates) else {
                throw Problem(
                    "the token's key belongs to none of the certificates",
                    hint: "check the URI's object= and id=")
            }
            request = .store(try invocation.keeping(key), chain: chain.map(\.der), .identity(name), .current)
        } else if parts.keys.isEmpty {
            if let option = [Option.protection, .group, .exportable].first(where: invocation.has) {
                throw Problem(
                    "--\(option.name) applies to a private key, and there is none here", hint: "leave it out")
            }
            request = .attach(parts.certificates.map(\.der), toIdentity: name)
        } else {
            let (key, chain) = try parts.assembled()
            request = .store(
                try invocation.keeping(KeyMaterial(key)), chain: chain.map(\.der), .identity(name), .current)
        }
        let keychain = try invocation.keychain()
        try keychain.perform(request)

        guard let stored = try IdentityReport.all(named: name, in: keychain).first,
            let leaf = stored.chain.first
        else { return }
        for warning in leaf.clientWarnings(at: .now) { Terminal.warning(warning) }
        for unused in Set(parts.certificates).subtracting(stored.chain) {
            Terminal.warning(Problem("left out \(unused.subject), which is not in this identity's chain"))
        }
        invocation.report(
            "imported \(name): \(leaf.subject), \(stored.algorithm), until \(leaf.notAfter.day)", stored.json)
    }
}
