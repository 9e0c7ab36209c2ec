import KeyAgent
import Keychain
import PKI
import Support

/// The public parts of a client identity or a CA in the keychain.
package struct StoredIdentity {
    package let item: Attributes
    /// Leaf first. Empty for a key that awaits its certificate.
    package let chain: [Certificate]

    package init(_ item: Attributes) {
        self.item = item
        chain = item.certificates
    }

    /// Known even for a key that this system's OpenSSL cannot use.
    package var pin: Pin? { item.publicKey.map(Pin.init(subjectPublicKeyInfo:)) }

    /// The key's algorithm in words, and whether a token holds the key.
    package var algorithm: String {
        let name = item.algorithm?.description ?? "unknown"
        return item.isInToken ? "\(name), in a token" : name
    }
}
