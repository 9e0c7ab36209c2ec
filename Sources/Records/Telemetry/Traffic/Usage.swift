import Addresses
import Support

/// An identity that has signed a request, or an assertion in it.
package struct Signatory: Hashable, Sendable {
    package let identity: String
    /// The serial number of its certificate, in hexadecimal.
    package let serial: String

    package init(identity: String, serial: String) {
        self.identity = identity
        self.serial = serial
    }
}

/// Who went where, and with which keys. The usage record counts requests by this.
package struct Use: Hashable, Sendable {
    package var kind: ExchangeKind
    /// Nil for the gateway's own calls, and when the configuration lists no callers.
    package var caller: String?
    /// Nil stands for all the endpoints beyond the most that are listed for one caller in one hour.
    package var endpoint: Endpoint?
    /// The identity for the handshake.
    package var identity: String?
    /// The serial number of the identity's certificate, in hexadecimal.
    package var serial: String?
    package var credentials: [String] = []
    package var signatories: [Signatory] = []

    package init(_ kind: ExchangeKind, by caller: String?, to endpoint: Endpoint?) {
        self.kind = kind
        self.caller = caller
        self.endpoint = endpoint
    }
}

/// How many requests of one `Use` left for the origin in some span of time. A relay counts as one.
package struct Usage: Hashable, Sendable {
    package var use: Use
    package private(set) var requests: Int
    /// How many of them passed under `action: report`, on the host or on an entry of `requests`.
    package private(set) var reported: Int
    package private(set) var first: Timestamp
    package private(set) var last: Timestamp

    package init(of use: Use, requests: Int, reported: Int, first: Timestamp, last: Timestamp) {
        self.use = use
        self.requests = requests
        self.reported = reported
        self.first = first
        self.last = last
    }

    /// The start of the hour in which it began.
    package var hour: Timestamp {
        Timestamp(milliseconds: first.milliseconds - first.milliseconds % Duration.hours(1).wholeMilliseconds)
    }

    package mutating func add(_ other: Usage) {
        requests += other.requests
        reported += other.reported
        first = min(first, other.first)
        last = max(last, other.last)
    }
}

extension Usage: JSONRepresentable {
    /// The names are public: scripts read them.
    package var json: JSON {
        [
            "caller": use.caller, "host": use.endpoint?.host, "port": use.endpoint.map { Int($0.port) },
            "kind": use.kind.rawValue, "identity": use.identity, "serial": use.serial,
            "credentials": use.credentials,
            "signed_by": use.signatories.map { ["identity": $0.identity, "serial": $0.serial] as JSON },
            "requests": requests, "reported": reported,
            "first": first.precise, "last": last.precise,
        ]
    }
}
