import Addresses
import Support

/// How much the gateway sees of what a caller sends to a host.
package enum TokenExposure: Sendable {
    /// Each request's path.
    case requests
    case opaque
}

/// The `credentials` section.
package struct CredentialTable: Sendable {
    private let tokenHosts: Set<HostName> = []

    package var names: Set<String> { [] }
    var secretNames: [String] { [] }

    init() {}

    init(_ section: Node, builder: RuleBuilder) throws(Problem) {
        throw Problem("this version of pingate does not support \"credentials\"", at: section.place)
    }

    /// Whether callers are kept from the whole host, because it hands out tokens. A rule with a credential
    /// makes it an API's host as well, and then only the paths of its OAuth endpoints are closed.
    package func closes(_ endpoint: Endpoint, to exposure: TokenExposure, under rule: Rule) -> Bool {
        tokenHosts.contains(endpoint.host) && (exposure == .opaque || rule.credential == nil)
    }
}
