import Addresses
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

package struct DNSSettings: Hashable, Sendable {
    private enum Key: String, CaseIterable {
        case servers
        case hostsFile = "hosts_file"
    }

    /// Empty for the system's.
    package var servers: [SocketAddress] = []
    /// Nil for the system's.
    package var hostsFile: FilePath?

    package init() {}

    init(_ section: Node, reader: SourceReader) throws(Problem) {
        for field in try section.fields(like: "dns: {servers: [10.0.0.2]}") {
            switch try field.name(among: Key.self, in: "`dns`") {
            case .servers: servers = try field.value.items.map(Self.server)
            case .hostsFile:
                let file = try field.value.path()
                _ = try reader.bytes(of: file, namedAt: field.place)
                hostsFile = file
            }
        }
    }

    private static func server(_ item: Node) throws(Problem) -> SocketAddress {
        guard let address = try? Endpoint(parsing: item.text?.trimmed ?? "", defaultPort: 53).socketAddress
        else { throw item.unexpected("an IP address", hint: "write it like 10.0.0.2 or 10.0.0.2:5353") }
        return address
    }
}

/// How the keychain is unlocked and who may use it. The files named here are never read while loading.
package struct KeychainSettings: Hashable, Sendable {
    private enum Key: String, CaseIterable {
        case keyFile = "key_file"
        case passphraseFile = "passphrase_file"
        case token
        case tokenPaths = "token_paths"
        case pinFile = "pin_file"
        case deviceSecretFile = "device_secret_file"
        case idleLock = "idle_lock"
        case agentSocket = "agent_socket"
        case refuseUnsafeHost = "refuse_unsafe_host"
        case accessGroups = "access_groups"
    }

    package var keyFile: FilePath?
    package var passphraseFile: FilePath?
    /// A PKCS#11 URI.
    package var token: String?
    /// The files, folders and devices that the token's driver needs inside the agent's sandbox.
    package var tokenPaths: [FilePath] = []
    package var pinFile: FilePath?
    package var deviceSecretFile: FilePath?
    package var idleLock: Duration?
    /// Of an agent that runs by itself.
    package var agentSocket: FilePath?
    package var refuseUnsafeHost = false
    /// The Unix users in each group.
    package var accessGroups: [String: [String]] = [:]
    /// Where a fleet shares the keychain, and the journal with it. It is a top-level key.
    package var database: DatabaseSettings?

    package init() {}

    init(_ section: Node) throws(Problem) {
        for field in try section.fields(like: "keychain: {key_file: keychain.key}") {
            let value = field.value
            switch try field.name(among: Key.self, in: "`keychain`") {
            case .keyFile: keyFile = try value.path()
            case .passphraseFile: passphraseFile = try value.path()
            case .token: token = try Self.tokenURI(value)
            case .tokenPaths: tokenPaths = try value.items.map { item throws(Problem) in try item.path() }
            case .pinFile: pinFile = try value.path()
            case .deviceSecretFile: deviceSecretFile = try value.path()
            case .idleLock: idleLock = value.booleanIfAny == false ? nil : try value.duration()
            case .agentSocket: agentSocket = try value.path()
            case .refuseUnsafeHost: refuseUnsafeHost = try value.boolean()
            case .accessGroups:
                for group in try value.fields(like: "access_groups: {payments: [billing]}") {
                    accessGroups[group.key] = try group.value.items.map { user throws(Problem) in
                        try user.string("a Unix user")
                    }
                }
            }
        }
    }

    /// The error does not repeat the text, which could hold a PIN.
    private static func tokenURI(_ node: Node) throws(Problem) -> String {
        let uri = node.text?.trimmed ?? ""
        guard uri.lowercased().hasPrefix("pkcs11:"), !uri.lowercased().contains("pin-value=") else {
            throw Problem(
                "`token` must be a PKCS#11 URI without a PIN in it", at: node.place,
                hint: "write it like \"pkcs11:token=pingate\", and put the PIN in `pin_file`")
        }
        return uri
    }
}
