// KeySource is how the rest of the gateway asks for what the keychain holds, without knowing whether the
// keychain is in this process or behind the key agent: `IdentitySource`, `SecretSource` and `LoginStore`.
// It also cleans a stored secret for use (StoredSecret.swift), and keeps a loop's passwords (`PasswordCache`).

import PKI
import Support

/// Where the proxy gets the passwords and API keys that the configuration names. A call may block.
package protocol SecretSource: Sendable {
    /// `name` is a keychain item's `SERVICE/ACCOUNT`. The value comes byte for byte.
    func secret(named name: String) throws(Problem) -> [UInt8]
}

/// Where the proxy gets its client identities and its CA. Any call may block.
package protocol IdentitySource: SecretSource {
    func identity(named name: String) throws(Problem) -> Identity

    /// The CA that signs the certificates shown to callers.
    func authority() throws(Problem) -> Identity

    /// What callers should trust, as PEM: the top of that CA's chain, and during a rotation the other CA's too.
    func authorityBundle() throws(Problem) -> String

    /// A number that changes whenever a secret or an identity may have. Cheap enough to ask every second.
    func revision() throws(Problem) -> Int
}

extension IdentitySource {
    /// For a source that knows of no rotation.
    package func authorityBundle() throws(Problem) -> String {
        let signing = try authority()
        return (signing.issuers.last ?? signing.certificate).pem
    }
}
