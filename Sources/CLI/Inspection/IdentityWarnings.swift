import Installation
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Support

extension Configuration {
    /// The identities that rules name and that are missing or near their end. A keychain that cannot be
    /// opened without asking is one warning, since `check` also runs where the secrets are not.
    func identityWarnings(at now: Timestamp) -> [Problem] {
        guard !identityNames.isEmpty else { return [] }
        let stored: [IdentityReport]
        do { stored = try IdentityReport.all(named: nil, in: unattendedKeychain()) } catch {
            return [Problem("the identities were not checked: \((error as? Problem)?.message ?? "\(error)")")]
        }
        var seen: Set<String> = []
        return identityUses.filter { seen.insert($0.name).inserted }.compactMap { name, place in
            guard let identity = stored.first(where: { $0.item.name == name }) else {
                return Problem(
                    "the keychain has no identity \(name.quoted), so these hosts cannot be reached",
                    at: place,
                    hint: name.nearest(among: stored.map(\.item.name)).map { "did you mean \($0.quoted)?" }
                        ?? "add it with `pingate identity import`")
            }
            return Self.fault(of: identity.chain.first, at: now).map {
                Problem(
                    "the identity \(name.quoted) \($0)", at: place,
                    hint: "`pingate identity import` under the same name replaces it without a restart")
            }
        }
    }

    /// Fails rather than ask for a passphrase.
    func unattendedKeychain() throws -> any KeychainService & SecretSource {
        let site = KeychainSite(config: file, state: state, settings: keychain)
        if let agent = try site.agent() { return agent }
        let wouldAsk =
            switch try Keychain.unlockKind(of: SQLiteStore(in: state)) {
            case .keyFile: false
            case .passphrase: site.passphraseFile == nil
            case .token: site.pinFile == nil
            }
        guard !wouldAsk else { throw Problem("no file holds the keychain's passphrase or PIN") }
        return site.session(on: try site.unlock().keychain)
    }

    static func fault(of leaf: Certificate?, at now: Timestamp) -> String? {
        guard let leaf else { return "has no certificate yet" }
        if leaf.notBefore > now { return "is not valid until \(leaf.notBefore)" }
        guard leaf.notAfter <= now + expiryHorizon else { return nil }
        return "\(leaf.notAfter <= now ? "expired" : "expires") on \(leaf.notAfter.day)"
    }
}
