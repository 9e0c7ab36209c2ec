import Addresses
import PKI
import Support

/// A chain that a host served, and that the gateway refused.
package struct RefusedChain: Sendable {
    package let endpoint: Endpoint
    /// The certificates as the host served them.
    package let chain: [Certificate]
    package let kind: ViolationKind
    package let lastSeen: Timestamp

    package init(endpoint: Endpoint, chain: [Certificate], kind: ViolationKind, lastSeen: Timestamp) {
        self.endpoint = endpoint
        self.chain = chain
        self.kind = kind
        self.lastSeen = lastSeen
    }
}
