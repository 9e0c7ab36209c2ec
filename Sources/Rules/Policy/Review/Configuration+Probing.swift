import Addresses
import Support

extension Configuration {
    /// The pinned endpoints that the files name, in a rule or as the `to` of a `tunnel` listener.
    package var pinnedEndpoints: [Endpoint] {
        let tunnelled = listeners.compactMap { listener -> Endpoint? in
            if case .tunnel(let endpoint) = listener.kind { endpoint } else { nil }
        }
        // Only tunnels reach a STARTTLS host, so they know its ports better than a rule, which may name none.
        let named = rules.pinnedEndpoints.filter { endpoint in
            !rules.rule(for: endpoint).payload.usesStartTLS
                || !tunnelled.contains { $0.host == endpoint.host }
        }
        return (named + tunnelled.filter(rules.isPinnedAndAllowed)).distinct
    }
}
