import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Upstream

/// Whatever is serving a caller's connection at the moment. The connection's session owns it.
protocol ConnectionHandler: AnyObject {
    /// The gateway is shutting down.
    func closeIfIdle()
    func rulesChanged()
    /// Some origin's chain has been refused, perhaps one that is in use here.
    func chainWithdrawn()
}

/// One connection from a caller, from accept to close: who it is, and where it may be going. Its worker owns
/// it until the last of its channels has closed.
final class CallerSession {
    /// What decides where a request goes.
    enum RoutingMode {
        /// Each request names a whole URL.
        case open
        /// Every request goes where the tunnel was opened to.
        case tunnel(Endpoint, Scheme)
        /// Every request goes where the `http` listener leads, whatever its Host field says.
        case baseURL(Endpoint)
        /// Each request names a host. The port is the one that the caller dialled, if known.
        case transparent(port: UInt16?)
    }

    let worker: Worker
    var client: SocketAddress
    /// Whether the listener has TLS.
    var isEncrypted = false
    /// The names in the caller's client certificate, on a listener with TLS.
    var certificateNames: [String] = []
    /// The password or token that was given when the tunnel was opened.
    var login: CallerLogin?
    var routingMode = RoutingMode.open { didSet { lastTarget = nil } }
    var lastTarget: Target?
    /// The answer to every request, for a tunnel that could be refused only after it had been agreed to.
    var standingRefusal: Rejection?
    /// Set from when a tunnel is open for HTTP until its first request.
    var unusedTunnel: OpenTunnel?
    /// Whether the journal has been told of the tunnel, under a rule with `action: report`.
    var isTunnelReported = false
    /// The other gateways that its CONNECT came through.
    var gatewaysPassed: [String] = []
    private(set) var handler: (any ConnectionHandler)?

    /// False for a connection beyond `limits.connections`, which is kept only to be told so.
    let isWithinLimit: Bool
    /// The caller whose `max_connections` it counts against.
    var countedAgainst: CallerName?
    private(set) var openChannels = 0
    /// Where it has origin connections of its own. Nil until it first logs one in, as NTLM does.
    private var ownedDestinations: Set<Destination>?
    private let number: Int

    /// The worker gives no two sessions the same number.
    init(number: Int, from client: SocketAddress, worker: Worker) {
        self.number = number
        self.client = client
        self.worker = worker
        isWithinLimit = worker.quotas.open(limit: worker.limits.connections)
    }

    var requester: Requester { Requester(client: client, gatewaysPassed: gatewaysPassed) }

    /// Makes `handler` the one that serves the connection. Nil leaves it to linear code.
    func hand(to handler: (any ConnectionHandler)?) {
        guard openChannels > 0 else { return }
        self.handler = handler
        if worker.isDraining { handler?.closeIfIdle() }
    }

    /// Keeps the session open until this channel, too, has sent its last.
    func hold(_ channel: Channel) {
        openChannels += 1
        channel.onSent = { [self] in
            openChannels -= 1
            if openChannels == 0 { close() }
        }
    }

    private func close() {
        handler = nil
        endUnusedTunnel()
        releaseSlot()
        for destination in ownedDestinations ?? [] { worker.upstream.release(destination) }
        worker.quotas.close()
        worker.forget(self)
    }

    // MARK: Logins that last as long as a connection

    /// From now on its requests share no origin connection with anybody else's.
    func stopSharingConnections() {
        guard ownedDestinations == nil else { return }
        ownedDestinations = []
        lastTarget = nil
    }

    func destination(_ endpoint: Endpoint, scheme: Scheme, for caller: CallerName?) -> Destination {
        var destination = Destination(endpoint, scheme: scheme, asker: .caller(caller))
        guard let count = ownedDestinations?.count else { return destination }
        destination.owner = Destination.Owner(connection: number, caller: caller)
        // Beyond the limit, its connections close when they have been idle for long enough.
        if count < worker.limits.cacheEntries { ownedDestinations?.insert(destination) }
        return destination
    }
}
