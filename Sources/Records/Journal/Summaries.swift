import Addresses
import Support

/// The occurrences of one kind at one host.
package struct ViolationTotal: Hashable, Sendable, JSONRepresentable {
    package let host: HostName?
    package let kind: ViolationKind
    package internal(set) var blocked = 0
    package internal(set) var reported = 0
    package internal(set) var callers: [String] = []
    package internal(set) var first: Timestamp
    package internal(set) var last: Timestamp

    var count: Int { blocked + reported }

    package var json: JSON {
        [
            "host": host, "kind": kind, "count": count, "blocked": blocked, "reported": reported,
            "callers": callers, "first": first.precise, "last": last.precise,
        ]
    }
}

/// The occurrences in one span of time.
package struct TimelineBucket: Hashable, Sendable, JSONRepresentable {
    package let start: Timestamp
    package let blocked: Int
    package let reported: Int

    package var json: JSON { ["start": start.precise, "blocked": blocked, "reported": reported] }
}

/// An endpoint that has served a chain, and the verdict on its latest chain.
package struct SeenEndpoint: Hashable, Sendable {
    package let endpoint: Endpoint
    package let lastSeen: Timestamp
    package let refusal: ViolationKind?
}
