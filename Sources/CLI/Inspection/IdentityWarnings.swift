import Installation
import Keychain
import PKI
import Policy
import Support

extension Configuration {
    /// A warning for each identity that the rules name and that is missing or about to expire. Throws if the
    /// keychain cannot be opened without asking.
    func identityWarnings(at now: Timestamp) throws -> [Problem] {
        guard !identityNames.isEmpty else { return [] }
        let stored = try ClientIdentities(in: KeychainSite(self).unattendedService()).all()
        var seen: Set<String> = []
        let firstUses = identityUses.filter { seen.insert($0.name).inserted }
        return signingWarnings(given: stored)
            + firstUses.compactMap { name, place in warning(about: name, at: place, among: stored, now: now) }
    }

    private func warning(
        about name: String, at place: SourceLine, among stored: [StoredIdentity], now: Timestamp
    )
        -> Problem?
    {
        let identity = stored.first { $0.item.name == name }
        // The gateway fetches a declared identity by itself, and its certificates may rightly be short.
        if let declared = identities.first(where: { $0.name == name }) {
            guard let leaf = identity?.chain.first, leaf.validity(at: now) == .expired else { return nil }
            return Problem(
                "the identity \(name.quoted) expired on \(leaf.notAfter.day)", at: place,
                hint: declared.files.first.map { "see why whatever writes \($0) has not renewed it" }
                    ?? "`pingate identity renew` renews it now, or says why it cannot")
        }
        guard let identity else {
            let guess = name.nearest(among: stored.map(\.item.name))
            return Problem(
                "the keychain has no identity \(name.quoted), so these hosts cannot be reached", at: place,
                hint: guess.map { "did you mean \($0.quoted)?" } ?? "add it with `pingate identity import`")
        }
        let isStaged = identity.item.stage == .staged
        let issuerFault = identity.chain.dropFirst().first.flatMap { validityFault(of: $0, at: now) }
        let dateFault =
            validityFault(of: identity.chain.first, at: now) ?? issuerFault.map { "is under a CA that \($0)" }
        let fault = isStaged ? "is only staged" : dateFault
        guard let fault else { return nil }
        return Problem(
            "the identity \(name.quoted) \(fault)", at: place,
            hint: "`pingate identity import` under the same name replaces it without a restart")
    }
}

/// The end of a sentence about a key's certificate, such as "expires on 2027-06-30". Nil if the certificate is
/// valid and is not about to expire.
func validityFault(of leaf: Certificate?, at now: Timestamp) -> String? {
    guard let leaf else { return "has no certificate yet" }
    if leaf.notBefore > now { return "is not valid until \(leaf.notBefore)" }
    if leaf.notAfter <= now { return "expired on \(leaf.notAfter.day)" }
    if leaf.notAfter <= now + Configuration.expiryHorizon { return "expires on \(leaf.notAfter.day)" }
    return nil
}
