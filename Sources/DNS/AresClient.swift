import Addresses
import CAres
import EventLoop
import Glibc
import Support

/// A c-ares channel driven by a loop.
final class AresClient {
    typealias Answer = Result<(addresses: [IPAddress], lifetime: Duration), ResolutionFailure>

    private final class Query {
        let client: AresClient
        let completion: (Answer) -> Void

        init(client: AresClient, completion: @escaping (Answer) -> Void) {
            self.client = client
            self.completion = completion
        }
    }

    /// Apart from the client, because c-ares still reports sockets while the client is being destroyed.
    private final class Sockets {
        let loop: EventLoop
        weak var client: AresClient?
        var watchers: [Int32: Watcher] = [:]

        init(loop: EventLoop) { self.loop = loop }

        func watch(_ socket: Int32, for interest: Readiness) {
            guard !interest.isEmpty else { return watchers.removeValue(forKey: socket)?.close() ?? () }
            // A socket that cannot be watched leaves its query to time out.
            guard let watcher = watchers[socket] ?? (try? Watcher(socket, for: interest, on: loop)) else {
                return
            }
            watchers[socket] = watcher
            watcher.onReady = { [self] in client?.process(socket, $0) }
            watcher.watch(interest)
        }
    }

    private static let addressLimit = 32

    private let sockets: Sockets
    private var channel: OpaquePointer?
    private var timer: Timer?

    init(on loop: EventLoop, servers: [SocketAddress], readsHostsFile: Bool) throws(ResolutionFailure) {
        sockets = Sockets(loop: loop)
        sockets.client = self
        var options = ares_options()
        // One dot is enough to ask for a name as it is, whatever a cluster's resolv.conf prefers.
        (options.timeout, options.tries, options.ndots) = (1500, 2, 1)
        options.lookups = strdup(readsHostsFile ? "fb" : "b")
        defer { free(options.lookups) }
        options.sock_state_cb_data = Unmanaged.passUnretained(sockets).toOpaque()
        options.sock_state_cb = { context, socket, reads, writes in
            let interest = Readiness(reads: reads != 0, writes: writes != 0)
            owner(Sockets.self, of: context)?.watch(socket, for: interest)
        }
        let chosen =
            ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NDOTS | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB
        var status = ares_init_options(&channel, &options, chosen | (servers.isEmpty ? 0 : ARES_OPT_DOMAINS))
        if status == shim_ares_success, !servers.isEmpty {
            status = ares_set_servers_ports_csv(channel, servers.map(\.description).joined(separator: ","))
        }
        guard status == shim_ares_success else { throw Self.failure(status) }
    }

    deinit { if let channel { ares_destroy(channel) } }

    func look(up host: HostName, completion: @escaping (Answer) -> Void) {
        var hints = ares_addrinfo_hints()
        (hints.ai_family, hints.ai_socktype) = (AF_UNSPEC, Int32(SOCK_STREAM.rawValue))
        let finish: ares_addrinfo_callback = { context, status, _, result in
            defer { if let result { ares_freeaddrinfo(result) } }
            guard let context else { return }
            let query = Unmanaged<Query>.fromOpaque(context).takeRetainedValue()
            query.completion(AresClient.answer(status, result?.pointee.nodes))
        }
        let query = Unmanaged.passRetained(Query(client: self, completion: completion))
        ares_getaddrinfo(channel, host.text, nil, &hints, finish, query.toOpaque())
        scheduleRetry()
    }

    private func process(_ socket: Int32, _ ready: Readiness) {
        withExtendedLifetime(self) {
            ares_process_fd(
                channel, ready.reads ? socket : ARES_SOCKET_BAD, ready.writes ? socket : ARES_SOCKET_BAD)
            scheduleRetry()
        }
    }

    private func scheduleRetry() {
        timer?.cancel()
        var wait = timeval()
        guard ares_timeout(channel, nil, &wait) != nil else { return }
        let delay = Duration.seconds(wait.tv_sec) + .microseconds(wait.tv_usec) + .milliseconds(1)
        timer = sockets.loop.after(delay) { [self] in process(ARES_SOCKET_BAD, .nothing) }
    }

    private static func answer(_ status: Int32, _ first: UnsafeMutablePointer<ares_addrinfo_node>?) -> Answer
    {
        guard status == shim_ares_success else { return .failure(failure(status)) }
        let nodes = first.map { Array(sequence(first: $0) { $0.pointee.ai_next }.prefix(addressLimit)) } ?? []
        let addresses = nodes.compactMap { $0.pointee.ai_addr.flatMap { SocketAddress(raw: $0) }?.ip }
        guard let seconds = nodes.map(\.pointee.ai_ttl).min(), !addresses.isEmpty else {
            return .failure(ResolutionFailure(reason: "it has no address", timedOut: false))
        }
        return .success((addresses, .seconds(seconds)))
    }

    private static func failure(_ status: Int32) -> ResolutionFailure {
        ResolutionFailure(
            reason: String(cString: ares_strerror(status)), timedOut: status == shim_ares_timeout)
    }
}
