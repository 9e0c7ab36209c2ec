import Addresses
import PKI
import Support
import Trust

/// One item of `listen`: an address at which callers reach the gateway, and the protocol that they speak there.
package struct Listener: Hashable, Sendable {
    package enum Kind: Hashable, Sendable {
        case proxy, socks, transparent
        /// Plain TCP in, verified TLS out.
        case tunnel(to: Endpoint)
        /// A base URL: plain HTTP in, and each request out over TLS under the host's whole rule.
        case http(to: Endpoint)
    }

    /// TLS on a proxy listener itself, under a certificate from the gateway's CA.
    package struct Security: Hashable, Sendable {
        /// The names by which callers reach the gateway, besides its address.
        package var names: [HostName] = []
        /// If there are any, callers are asked for a certificate, and one that is given must lead to these.
        package var clientAnchors: [Certificate] = []
        /// The keys that any file of `client_anchors` rules out. No caller's path may have one.
        package var distrustedKeys: Set<Pin> = []
    }

    package let kind: Kind
    package let address: SocketAddress
    package private(set) var tls: Security?
    /// The load balancers that announce each caller by the PROXY protocol.
    package private(set) var balancers: [IPRange] = []
    /// Nil for the default listener.
    package let place: SourceLine?

    /// Whether the two listen in the same way, wherever they are written.
    package func isSame(as other: Listener) -> Bool {
        kind == other.kind && address == other.address && tls == other.tls && balancers == other.balancers
    }
}

extension Listener {
    private enum Key: String, CaseIterable {
        case proxy, socks, transparent, tunnel, http, to, tls
        case balancers = "proxy_protocol"
    }

    static let standard = [
        Listener(kind: .proxy, address: SocketAddress(ip: .loopback, port: 3128), place: nil)
    ]

    /// An address alone is a proxy listener.
    init(_ item: Node, reader: SourceReader) throws(Problem) {
        let values = try item.values(in: "a listener", shorthandFor: Key.proxy)
        let kindKeys = [Key.proxy, .socks, .transparent, .tunnel, .http].filter { values[$0] != nil }
        guard kindKeys.count == 1, let kindKey = kindKeys.first, let written = values[kindKey] else {
            throw Problem(
                "a listener needs exactly one of `proxy`, `socks`, `transparent`, `tunnel` and `http`",
                at: item.place,
                hint: "begin each listener with a dash, like `- proxy: 127.0.0.1:3128`")
        }
        switch (kindKey, values[.to]) {
        case (.proxy, nil): kind = .proxy
        case (.socks, nil): kind = .socks
        case (.transparent, nil): kind = .transparent
        case (.tunnel, let target?): kind = .tunnel(to: try target.endpoint())
        case (.http, let target?): kind = .http(to: try target.endpoint())
        case (.http, nil):
            throw Problem(
                "`http` and `to` go together", at: item.place,
                hint: "write {http: 127.0.0.1:8081, to: api.psp.example:443}")
        default:
            throw Problem(
                "`tunnel` and `to` go together", at: item.place,
                hint: "write {tunnel: 127.0.0.1:6380, to: redis.partner.example:6380}")
        }
        address = try written.listeningAddress()
        place = written.place
        if let node = values[.balancers] {
            balancers = try node.networks("networks", hint: "list the load balancers, like [10.0.5.0/24]")
        }
        guard let node = values[.tls], node.booleanIfAny != false else { return }
        guard kind == .proxy else {
            throw Problem("only a `proxy` listener can have `tls`", at: node.place, hint: "remove it")
        }
        tls = node.booleanIfAny == true ? Security() : try Security(node, reader: reader)
    }
}

extension Listener.Security {
    private enum Key: String, CaseIterable {
        case names
        case clientAnchors = "client_anchors"
    }

    fileprivate init(_ node: Node, reader: SourceReader) throws(Problem) {
        self.init()
        for field in try node.fields(like: "tls: {names: [gateway.corp], client_anchors: [corp-ca.pem]}") {
            let key = try field.name(among: Key.self, in: "a listener's `tls`")
            for item in field.value.items {
                switch key {
                case .names: names.append(try item.hostName())
                case .clientAnchors:
                    let file = try reader.certificates(in: item.path(), for: .client, namedAt: item.place)
                    clientAnchors += file.contents.certificates
                    distrustedKeys.formUnion(file.contents.distrustedKeys)
                }
            }
        }
    }
}
