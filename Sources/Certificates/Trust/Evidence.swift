import PKI
import Support

/// What an origin presented, and whatever has been fetched about it since.
package struct Evidence: Sendable {
    /// As served: the leaf first, the rest in any order.
    package var chain: [Certificate]
    /// A DER OCSP response.
    package var stapledResponse: [UInt8]?
    /// The contents of the TLS `signed_certificate_timestamp` extension.
    package var handshakeTimestamps: [UInt8]?
    package var fetched: [Fetch: Result<[UInt8], Problem>]

    package init(
        chain: [Certificate], stapledResponse: [UInt8]? = nil, handshakeTimestamps: [UInt8]? = nil,
        fetched: [Fetch: Result<[UInt8], Problem>] = [:]
    ) {
        self.chain = chain
        self.stapledResponse = stapledResponse
        self.handshakeTimestamps = handshakeTimestamps
        self.fetched = fetched
    }
}
