import Addresses
import PKI
import Support

/// A chain that a host served, and that passed verification.
package struct PassedChain: Sendable {
    package let endpoint: Endpoint
    /// The certificates as the host served them.
    package let chain: [Certificate]
    /// The certificates as they were validated, from the leaf to the anchor.
    package let path: [Certificate]
    package let missedReportOnlyPins: Bool
    package let lastSeen: Timestamp

    package init(
        endpoint: Endpoint, chain: [Certificate], path: [Certificate], missedReportOnlyPins: Bool = false,
        lastSeen: Timestamp
    ) {
        self.endpoint = endpoint
        self.chain = chain
        self.path = path
        self.missedReportOnlyPins = missedReportOnlyPins
        self.lastSeen = lastSeen
    }
}
