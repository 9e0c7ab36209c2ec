import Addresses
import HTTP
import Journal
import Policy
import Support

/// Where someone wants to go. Every way into the gateway comes down to one of these.
package struct Destination: Hashable, Sendable {
    package enum Asker: Hashable, Sendable {
        /// A service; nameless when the configuration lists no callers.
        case caller(CallerName?)
        /// A probe, which is let through a rule's `callers` unless it stands in for one.
        case probe(as: CallerName?)
        /// The gateway, fetching what a certificate points to.
        case fetch
        /// The gateway, asking for a token or sending records on. Nil for the host's own identity.
        case gateway(identity: String?)
    }

    /// How much the gateway sees of what travels.
    package enum Handling: Sendable { case requests, bytes, passthrough }

    /// The one caller, on one connection to the gateway, that may use some connections to origins.
    package struct Owner: Hashable, Sendable {
        private let connection: Int
        private let caller: CallerName?

        /// A loop never gives two of its callers' connections the same number.
        package init(connection: Int, caller: CallerName?) {
            self.connection = connection
            self.caller = caller
        }
    }

    package let endpoint: Endpoint
    package let scheme: Scheme
    package let asker: Asker
    package let handling: Handling
    /// Set for a caller that logs connections in. Nil where connections may be shared.
    package var owner: Owner?

    package init(_ endpoint: Endpoint, scheme: Scheme = .https, asker: Asker, handling: Handling = .requests)
    {
        self.handling = handling
        self.endpoint = endpoint
        self.scheme = scheme
        self.asker = asker
    }

    package var caller: CallerName? {
        switch asker {
        case .caller(let name), .probe(let name): name
        case .fetch, .gateway: nil
        }
    }
}

extension Violation {
    /// For a violation that no host's rule has a part in.
    package init(_ kind: ViolationKind, _ action: Action, _ detail: String, going destination: Destination) {
        self.init(kind: kind, action: action, detail: detail.asSentence)
        host = destination.endpoint.host
        port = destination.endpoint.port
        caller = destination.caller?.text
    }
}
