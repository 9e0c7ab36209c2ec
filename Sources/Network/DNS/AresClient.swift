import Addresses
import CAres
import EventLoop
import Glibc
import Support

/// A c-ares channel driven by a loop.
final class AresClient {
    /// What c-ares holds for a question that is under way. It keeps the client alive until the answer comes.
    private final class Query {
        let client: AresClient
        let completion: (Answer) -> Void

        init(client: AresClient, completion: @escaping (Answer) -> Void) {
            self.client = client
            self.completion = completion
        }
    }

    /// Watches c-ares's sockets. It is an object of its own, because c-ares still reports on sockets while
    /// the client is being destroyed.
    private final class Sockets {
        let loop: EventLoop
        weak var client: AresClient?
        var watchers: [Int32: Watcher] = [:]

        init(loop: EventLoop) { self.loop = loop }

        func watch(_ socket: Int32, for interest: Readiness) {
            guard !interest.isEmpty else {
                watchers.removeValue(forKey: socket)?.close()
                return
            }
            // A socket that cannot be watched leaves its query to time out.
            guard let watcher = watchers[socket] ?? (try? Watcher(socket, for: interest, on: loop)) else {
                return
            }
            watchers[socket] = watcher
            watcher.onReady = { [self] in client?.process(socket, $0) }
            watcher.watch(interest)
        }
    }

    /// The most addresses that are taken from one family's answer.
    private static let addressLimit = 16

    private let sockets: Sockets
    private var channel: OpaquePointer?
    private var timer: Timer?

    init(on loop: EventLoop, settings: ResolverSettings) throws(ResolutionFailure) {
        sockets = Sockets(loop: loop)
        sockets.client = self
        var options = ares_options()
        options.timeout = 1500
        options.tries = 2
        options.flags = settings.usesTCP ? ARES_FLAG_USEVC : 0
        // c-ares only asks servers. It reads no file, and has no search list of its own.
        options.lookups = strdup("b")
        defer { free(options.lookups) }
        options.resolvconf_path = strdup("/dev/null")
        defer { free(options.resolvconf_path) }
        options.sock_state_cb_data = Unmanaged.passUnretained(sockets).toOpaque()
        options.sock_state_cb = { context, socket, reads, writes in
            let interest = Readiness(reads: reads != 0, writes: writes != 0)
            owner(Sockets.self, of: context)?.watch(socket, for: interest)
        }
        var chosen = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB
        chosen |= ARES_OPT_DOMAINS | ARES_OPT_RESOLVCONF
        if settings.usesTCP { chosen |= ARES_OPT_FLAGS }
        if settings.rotatesServers { chosen |= ARES_OPT_ROTATE }
        var status = ares_init_options(&channel, &options, chosen)
        if status == shim_ares_success {
            let servers = settings.servers.map(\.description).joined(separator: ",")
            status = ares_set_servers_ports_csv(channel, servers)
        }
        guard status == shim_ares_success else { throw Self.failure(status) }
    }

    deinit { if let channel { ares_destroy(channel) } }

    func look(up host: HostName, in family: AddressFamily, completion: @escaping (Answer) -> Void) {
        var hints = ares_addrinfo_hints()
        hints.ai_family = family == .ipv4 ? AF_INET : AF_INET6
        hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
        let finish: ares_addrinfo_callback = { context, status, _, result in
            defer { if let result { ares_freeaddrinfo(result) } }
            guard let context else { return }
            let query = Unmanaged<Query>.fromOpaque(context).takeRetainedValue()
            query.completion(AresClient.answer(status, result?.pointee))
        }
        let query = Unmanaged.passRetained(Query(client: self, completion: completion))
        // The final dot makes the name absolute.
        ares_getaddrinfo(channel, host.text + ".", nil, &hints, finish, query.toOpaque())
        scheduleRetry()
    }

    private func process(_ socket: Int32, _ ready: Readiness) {
        withExtendedLifetime(self) {
            ares_process_fd(
                channel, ready.reads ? socket : ARES_SOCKET_BAD, ready.writes ? socket : ARES_SOCKET_BAD)
            scheduleRetry()
        }
    }

    /// c-ares has no timer of its own. It must be called when a question is due to be sent again or to fail.
    private func scheduleRetry() {
        timer?.cancel()
        var wait = timeval()
        guard ares_timeout(channel, nil, &wait) != nil else { return }
        let delay = Duration.seconds(wait.tv_sec) + .microseconds(wait.tv_usec) + .milliseconds(1)
        timer = sockets.loop.after(delay) { [self] in process(ARES_SOCKET_BAD, .nothing) }
    }

    private static func answer(_ status: Int32, _ result: ares_addrinfo?) -> Answer {
        guard status == shim_ares_success else { return .failure(failure(status)) }
        guard let first = result?.nodes else { return .failure(.noAddress) }
        let nodes = Array(sequence(first: first) { $0.pointee.ai_next }.prefix(addressLimit))
        let aliases = result?.cnames.map { Array(sequence(first: $0) { $0.pointee.next }) } ?? []
        let addresses = nodes.compactMap { $0.pointee.ai_addr.flatMap { SocketAddress(raw: $0) }?.ip }
        let lifetimes = nodes.map(\.pointee.ai_ttl) + aliases.map(\.pointee.ttl)
        guard let seconds = lifetimes.min(), !addresses.isEmpty else { return .failure(.noAddress) }
        return .success(Resolution(addresses: addresses, lifetime: .seconds(seconds)))
    }

    private static func failure(_ status: Int32) -> ResolutionFailure {
        let cause: ResolutionFailure.Cause =
            switch status {
            case shim_ares_not_found: .noSuchName
            case shim_ares_no_data: .noAddress
            case shim_ares_timeout: .timeout
            default: .serverFailure
            }
        if cause == .noAddress { return .noAddress }
        return ResolutionFailure(cause: cause, reason: String(cString: ares_strerror(status)))
    }
}
