import KeyAgent
import Keychain
import PKI
import Support

/// The public parts of a client identity or a CA in the keychain.
package struct StoredIdentity {
    package let item: Attributes
    /// Leaf first. Empty for a key that awaits its certificate.
    package let chain: [Certificate]
    package let key: PublicKey?

    package init(_ item: Attributes) {
        self.item = item
        chain = item.certificates
        key = item.publicKey.flatMap(PublicKey.init(der:))
    }

    /// The key's algorithm in words, and whether a token holds the key.
    package var algorithm: String {
        let name = key?.algorithm.description ?? "unknown"
        return item.isInToken ? "\(name), in a token" : name
    }
}
