import Installation
import KeyAgent
import Keychain
import Policy
import Support

extension Configuration {
    /// A warning for each credential whose secret or login is missing. No value is read.
    /// Throws if the keychain cannot be opened without asking.
    func credentialWarnings() throws -> [Problem] {
        guard !credentials.names.isEmpty else { return [] }
        let passwords = try asProblem {
            try KeychainSite(self).unattendedService().items(matching: Query(.genericPassword))
        }
        // The gateway stores a declared secret by itself.
        let stored = Set(passwords.map(\.name) + secrets.map(\.name))
        return credentials.all.compactMap { credential in
            if let secret = credential.secretName, !stored.contains(secret) {
                return Problem(
                    "the keychain has no item \(secret.quoted) for the credential \(credential.name.quoted)",
                    at: credential.place, hint: "store it with `pingate keychain set \(secret)`")
            }
            guard credential.client?.grant.needsLogin == true,
                !stored.contains(Attributes.login(named: credential.name).name)
            else { return nil }
            return Problem(
                "nobody is logged in to \(credential.name.quoted)", at: credential.place,
                hint: "run `pingate login \(credential.name)`")
        }
    }
}
