import Installation
import PKI
import Policy
import Support

extension Configuration {
    /// A warning for each credential whose identity is in the keychain, but cannot sign for it.
    func signingWarnings(given stored: [StoredIdentity]) -> [Problem] {
        credentials.all.compactMap { credential in
            guard let name = credential.signingIdentity,
                let certificate = stored.first(where: { $0.item.name == name })?.chain.first
            else { return nil }
            do throws(Problem) {
                _ = try credential.signature?.terms(for: certificate, canUsePSS: true)
                _ = try credential.client?.assertion?.terms(for: certificate)
                return nil
            } catch {
                return Problem(
                    "the identity \(name.quoted) cannot sign for \(credential.name.quoted): \(error.message)",
                    at: credential.place, hint: error.hint)
            }
        }
    }

    /// The signatures whose key also makes handshakes.
    var sealsUsedForTLS: [Problem] {
        let shown = Set(rules.identityUses.map(\.name))
        return credentials.all.compactMap { credential in
            guard let name = credential.signature?.identityName, shown.contains(name) else { return nil }
            return Problem(
                "the identity \(name.quoted) signs requests for \(credential.name.quoted), and handshakes too",
                at: credential.place,
                hint: "get a certificate for each use, unless the partner wants one for both")
        }
    }
}
