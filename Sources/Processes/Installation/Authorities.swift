import KeyAgent
import Keychain
import PKI
import Support

/// The CA that signs, and any other that a rotation has put beside it.
package struct Authorities {
    package let all: [StoredIdentity]

    package init(in keychain: any KeychainService) throws(KeychainError) {
        all = try keychain.items(matching: Query(.authority)).map(StoredIdentity.init)
        guard !all.isEmpty else {
            throw KeychainError(
                .itemNotFound, "this user can see no CA in the keychain",
                hint: "run this as the keychain's owner")
        }
    }

    /// What callers should trust, as PEM: the top of each chain.
    package var bundle: String { all.compactMap(\.chain.last).distinct.map(\.pem).joined() }
}
