import PKI
import Support

/// What an origin presented, and whatever has been fetched about it since.
package struct Evidence: Sendable {
    /// The certificates as the origin sent them: the leaf first, the rest in any order.
    package var chain: [Certificate]
    /// The OCSP response from the handshake, in DER.
    package var stapledResponse: [UInt8]?
    /// The contents of the TLS `signed_certificate_timestamp` extension.
    package var handshakeTimestamps: [UInt8]?
    /// The body or the failure of each fetch that an earlier verdict asked for.
    package var fetched: [Fetch: Result<[UInt8], Problem>]
    /// What earlier verdicts found, since the next server to show a certificate may not staple its revocation.
    package var knownRevocations: [Certificate: Finding] = [:]

    package init(
        chain: [Certificate], stapledResponse: [UInt8]? = nil, handshakeTimestamps: [UInt8]? = nil,
        fetched: [Fetch: Result<[UInt8], Problem>] = [:]
    ) {
        self.chain = chain
        self.stapledResponse = stapledResponse
        self.handshakeTimestamps = handshakeTimestamps
        self.fetched = fetched
    }

    /// The certificates that fetches of missing issuers brought, in a repeatable order.
    var fetchedIssuers: [Certificate] {
        fetched.filter { $0.key.kind == .issuer }
            .sorted { $0.key.url < $1.key.url }
            .compactMap { try? $0.value.get() }
            .flatMap(Fetch.certificates(in:))
    }

    /// The wanted fetches that have not been tried yet, as many as the limit still allows. They must be all
    /// for issuers or all for revocation.
    func outstanding(_ wanted: [Fetch]) -> [Fetch] {
        let areForIssuers = wanted.first?.kind == .issuer
        let limit = areForIssuers ? Fetch.issuerLimit : Fetch.revocationLimit
        let used = fetched.keys.count { ($0.kind == .issuer) == areForIssuers }
        let untried = wanted.distinct.filter { fetched[$0] == nil }
        return Array(untried.prefix(max(0, limit - used)))
    }
}
