import Addresses
import PKI
import Policy
import Trust

/// Everything that two requests must have in common to share a connection or a TLS session.
struct Route: Hashable {
    let endpoint: Endpoint
    /// Every key of the rule that is declared to decide a connection.
    let settings: ConnectionSettings
    let handling: Destination.Handling
    let offersHTTP2: Bool
    /// What the origin's chain must meet, which differs for the gateway's own fetches. Nil in cleartext.
    let requirements: TrustRequirements?
    let identityName: String?
    let identityChain: [Certificate]
    let owner: Destination.Owner?

    init(_ admission: Admission, identity: Identity?) {
        let rule = admission.rule
        endpoint = admission.endpoint
        settings = rule.connection
        handling = admission.destination.handling
        // HTTP/2 forbids renegotiation.
        offersHTTP2 = admission.usesTLS && rule.offersHTTP2 && !rule.transport.allowsRenegotiation
        requirements = admission.usesTLS ? admission.requirements : nil
        identityName = admission.identityName
        identityChain = identity.map { [$0.certificate] + $0.issuers } ?? []
        owner = admission.destination.owner
    }
}
