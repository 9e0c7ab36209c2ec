import Support

package struct Limits: Hashable, Sendable {
    package var headerBytes = 65536
    package var headerCount = 200
    /// At once, on one HTTP/2 connection from a caller.
    package var streams = 128
    /// From callers, on all listeners together.
    package var connections = 50_000
    /// Of the certificates that an origin sends, with whatever is stapled to them.
    package var chainBytes = 128 << 10
    /// Of a file that the configuration names.
    package var fileBytes = SourceSnapshot.usualFileSizeLimit
    /// Unused connections, for a route and a worker.
    package var poolSize = 512
    /// In each cache that has an entry for a host.
    package var cacheEntries = 10_000
    package var fetchCacheBytes = 128 << 20
    /// For each queue of records or lines that wait to be written.
    package var queueBytes = 16 << 20
    package var connectTimeout = Duration.seconds(10)
    package var handshakeTimeout = Duration.seconds(10)
    package var headerTimeout = Duration.seconds(30)
    /// For a caller's connection between requests.
    package var idleTimeout = Duration.minutes(5)
    package var poolIdleTimeout = Duration.seconds(60)
    /// After this a connection to an origin takes no new request, so that DNS and trust are asked again.
    package var poolMaxAge = Duration.minutes(10)
    /// How long an HTTP/2 origin may leave a PING unanswered, and nothing else move, before its requests fail.
    package var pingTimeout = Duration.seconds(10)
    /// Without progress while waiting for a response's head.
    package var responseTimeout = Duration.minutes(5)
    /// Without progress either way in a body.
    package var streamTimeout = Duration.hours(1)
    package var drainTimeout = Duration.seconds(30)

    package init() {}

    init(_ section: Node) throws(Problem) {
        let timeouts: KeyValuePairs<String, WritableKeyPath<Limits, Duration>> = [
            "connect_timeout": \.connectTimeout, "handshake_timeout": \.handshakeTimeout,
            "header_timeout": \.headerTimeout, "idle_timeout": \.idleTimeout,
            "pool_idle_timeout": \.poolIdleTimeout, "response_timeout": \.responseTimeout,
            "pool_max_age": \.poolMaxAge, "ping_timeout": \.pingTimeout,
            "stream_timeout": \.streamTimeout, "drain_timeout": \.drainTimeout,
        ]
        let amounts: KeyValuePairs<String, (WritableKeyPath<Limits, Int>, ClosedRange<Int>)> = [
            "header_bytes": (\.headerBytes, 256...(16 << 20)), "header_count": (\.headerCount, 1...100_000),
            "streams": (\.streams, 1...10_000), "connections": (\.connections, 1...10_000_000),
            "chain_bytes": (\.chainBytes, 1024...(1 << 20)),
            "file_bytes": (\.fileBytes, (1 << 20)...(256 << 20)),
            "pool_size": (\.poolSize, 1...100_000), "cache_entries": (\.cacheEntries, 1...1_000_000),
            "fetch_cache_bytes": (\.fetchCacheBytes, 1024...(16 << 30)),
            "queue_bytes": (\.queueBytes, (64 << 10)...(16 << 30)),
        ]
        for field in try section.fields(like: "limits: {connect_timeout: 10s}") {
            if let (amount, range) = amounts.first(where: { $0.key == field.key })?.value {
                self[keyPath: amount] = try field.value.integer(in: range)
            } else if let timeout = timeouts.first(where: { $0.key == field.key }) {
                self[keyPath: timeout.value] = try field.value.duration()
            } else {
                throw field.unknown(in: "`limits`", known: amounts.map(\.key) + timeouts.map(\.key))
            }
        }
    }
}
