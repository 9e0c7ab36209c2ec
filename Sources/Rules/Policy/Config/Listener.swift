import Addresses
import PKI
import Support
import Trust

/// One way into the gateway.
package struct Listener: Hashable, Sendable {
    package enum Kind: Hashable, Sendable {
        case proxy, socks, transparent
        /// Plain TCP in, verified TLS out.
        case tunnel(to: Endpoint)
    }

    /// TLS on a proxy listener itself, under a certificate from the gateway's CA.
    package struct Security: Hashable, Sendable {
        /// What callers call the gateway, besides its address.
        package var names: [HostName] = []
        /// With any, callers are asked for a certificate, and one that is given must lead to them.
        package var clientAnchors: [Certificate] = []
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
        (kind, address, tls, balancers) == (other.kind, other.address, other.tls, other.balancers)
    }
}

extension Listener {
    private enum Key: String, CaseIterable {
        case proxy, socks, transparent, tunnel, to, tls
        case balancers = "proxy_protocol"
    }

    static let standard = [
        Listener(kind: .proxy, address: SocketAddress(ip: .loopback, port: 3128), place: nil)
    ]

    /// An address alone is a proxy listener.
    init(_ item: Node, reader: SourceReader) throws(Problem) {
        var values: [Key: Node] = item.isMap ? [:] : [.proxy: item]
        if case .map(let fields) = item.content {
            for field in fields { values[try field.name(among: Key.self, in: "a listener")] = field.value }
        }
        let kinds = [Key.proxy, .socks, .transparent, .tunnel].filter { values[$0] != nil }
        guard kinds.count == 1, let written = values[kinds[0]] else {
            throw Problem(
                "a listener needs exactly one of `proxy`, `socks`, `transparent` and `tunnel`",
                at: item.place,
                hint: "begin each listener with a dash, like `- proxy: 127.0.0.1:3128`")
        }
        guard (kinds[0] == .tunnel) == (values[.to] != nil) else {
            throw Problem(
                "`tunnel` and `to` go together", at: item.place,
                hint: "write {tunnel: 127.0.0.1:6380, to: redis.partner.example:6380}")
        }
        let target = try values[.to]?.parsed("HOST:PORT") { text throws(Problem) in
            try Endpoint(parsing: text)
        }
        kind =
            target.map(Kind.tunnel)
            ?? (kinds[0] == .socks ? .socks : kinds[0] == .transparent ? .transparent : .proxy)
        (address, place) = (try written.listeningAddress(), written.place)
        if let node = values[.balancers] {
            balancers = try node.nonEmptyItems(
                "networks", hint: "list the load balancers, like [10.0.5.0/24]"
            ).map { item throws(Problem) in try item.network() }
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
                case .names:
                    names.append(
                        try item.parsed("a host name") { text throws(Problem) in try HostName(parsing: text) }
                    )
                case .clientAnchors:
                    clientAnchors += try reader.certificates(in: item.path(), namedAt: item.place).contents
                        .certificates
                }
            }
        }
    }
}
