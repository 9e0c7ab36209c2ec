import Addresses
import PKI
import Support

/// A chain that an origin served, and the verdict on it.
package struct Sighting: Hashable, Sendable {
    package var endpoint: Endpoint
    /// The certificates as the origin served them.
    package var chain: [Certificate]
    /// The validated path, from the leaf to the anchor. Empty if the chain was refused.
    package var path: [Certificate]
    /// Why the chain was refused. Nil if it was accepted.
    package var refusal: ViolationKind?
    package var missedReportOnlyPins: Bool

    package init(
        endpoint: Endpoint, chain: [Certificate], path: [Certificate], refusal: ViolationKind? = nil,
        missedReportOnlyPins: Bool = false
    ) {
        self.endpoint = endpoint
        self.chain = chain
        self.path = path
        self.refusal = refusal
        self.missedReportOnlyPins = missedReportOnlyPins
    }
}

/// All the sightings of one chain at one endpoint that had the same verdict.
package struct SeenChain: Hashable, Sendable {
    package let sighting: Sighting
    package let firstSeen: Timestamp
    package internal(set) var lastSeen: Timestamp
}
