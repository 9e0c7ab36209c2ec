import Support

/// The `limits` section.
package struct Limits: Hashable, Sendable {
    package var headerBytes = 65536
    package static let headerBytesRange = 256...(16 << 20)
    package var headerCount = 200
    package static let headerCountRange = 1...100_000
    /// The most streams open at once on one HTTP/2 connection from a caller.
    package var streams = 128
    /// The most connections from callers, on all listeners together.
    package var connections = 50_000
    /// The largest size of the certificates that an origin sends, with whatever is stapled to them.
    package var chainBytes = 128 << 10
    package static let chainBytesRange = 1024...(1 << 20)
    /// The largest size of a file that the configuration names.
    package var fileBytes = SourceSnapshot.usualFileSizeLimit
    /// The most unused connections that a worker keeps for one route.
    package var poolSize = 512
    /// The most entries in each cache that is keyed by host.
    package var cacheEntries = 10_000
    package var fetchCacheBytes = 128 << 20
    /// The largest size of each queue of records or lines that wait to be written.
    package var queueBytes = 16 << 20
    /// The largest body that is held whole, so that it can be signed.
    package var signedBodyBytes = 8 << 20
    /// The most that is held of all such bodies together.
    package var heldBodiesBytes = 256 << 20
    package var connectTimeout = Duration.seconds(10)
    package var handshakeTimeout = Duration.seconds(10)
    package var headerTimeout = Duration.seconds(30)
    /// How long a caller's connection may be idle between requests.
    package var idleTimeout = Duration.minutes(5)
    package var poolIdleTimeout = Duration.seconds(60)
    /// After this a connection to an origin takes no new request, so that DNS and trust are asked again.
    package var poolMaxAge = Duration.minutes(10)
    /// How long an HTTP/2 origin may leave a PING unanswered, and nothing else move, before its requests fail.
    package var pingTimeout = Duration.seconds(10)
    /// How long the wait for a response's head may go without progress.
    package var responseTimeout = Duration.minutes(5)
    /// How long a body may go without progress in either direction.
    package var streamTimeout = Duration.hours(1)
    package var drainTimeout = Duration.seconds(30)

    package init() {}

    private enum Key: String, CaseIterable {
        case headerBytes = "header_bytes"
        case headerCount = "header_count"
        case streams, connections
        case chainBytes = "chain_bytes"
        case fileBytes = "file_bytes"
        case poolSize = "pool_size"
        case cacheEntries = "cache_entries"
        case fetchCacheBytes = "fetch_cache_bytes"
        case queueBytes = "queue_bytes"
        case signedBodyBytes = "signed_body_bytes"
        case heldBodiesBytes = "held_bodies_bytes"
        case connectTimeout = "connect_timeout"
        case handshakeTimeout = "handshake_timeout"
        case headerTimeout = "header_timeout"
        case idleTimeout = "idle_timeout"
        case poolIdleTimeout = "pool_idle_timeout"
        case responseTimeout = "response_timeout"
        case poolMaxAge = "pool_max_age"
        case pingTimeout = "ping_timeout"
        case streamTimeout = "stream_timeout"
        case drainTimeout = "drain_timeout"
    }

    init(_ section: Node) throws(Problem) {
        for field in try section.fields(like: "limits: {connect_timeout: 10s}") {
            let value = field.value
            switch try field.name(among: Key.self, in: "`limits`") {
            case .headerBytes: headerBytes = try value.integer(in: Self.headerBytesRange)
            case .headerCount: headerCount = try value.integer(in: Self.headerCountRange)
            case .streams: streams = try value.integer(in: 1...10_000)
            case .connections: connections = try value.integer(in: 1...10_000_000)
            case .chainBytes: chainBytes = try value.integer(in: Self.chainBytesRange)
            case .fileBytes: fileBytes = try value.integer(in: (1 << 20)...(256 << 20))
            case .poolSize: poolSize = try value.integer(in: 1...100_000)
            case .cacheEntries: cacheEntries = try value.integer(in: 1...1_000_000)
            case .fetchCacheBytes: fetchCacheBytes = try value.integer(in: 1024...(16 << 30))
            case .queueBytes: queueBytes = try value.integer(in: (64 << 10)...(16 << 30))
            case .signedBodyBytes: signedBodyBytes = try value.integer(in: 1...(1 << 30))
            case .heldBodiesBytes: heldBodiesBytes = try value.integer(in: 1...(64 << 30))
            case .connectTimeout: connectTimeout = try value.duration()
            case .handshakeTimeout: handshakeTimeout = try value.duration()
            case .headerTimeout: headerTimeout = try value.duration()
            case .idleTimeout: idleTimeout = try value.duration()
            case .poolIdleTimeout: poolIdleTimeout = try value.duration()
            case .responseTimeout: responseTimeout = try value.duration()
            case .poolMaxAge: poolMaxAge = try value.duration()
            case .pingTimeout: pingTimeout = try value.duration()
            case .streamTimeout: streamTimeout = try value.duration()
            case .drainTimeout: drainTimeout = try value.duration()
            }
        }
    }
}
