import Addresses
import EventLoop
import HTTP
import Journal
import Policy
import Support
import TLS
import Upstream

/// One loop's share of the proxy: the callers that it accepted, and its own pool.
final class Worker {
    let loop: EventLoop
    let upstream: Upstream
    let mint: Mint
    private(set) var limits: Limits
    private(set) var isDraining = false

    private var acceptors: [Acceptor] = []
    private var callers: [ObjectIdentifier: CallerConnection] = [:]
    private var onDrained: (@Sendable () -> Void)?

    init(
        on loop: EventLoop, listeners: [Socket], configuration: Configuration, services: Upstream.Services,
        mint: Mint
    ) throws(SystemError) {
        self.loop = loop
        upstream = Upstream(on: loop, configuration: configuration, services: services)
        self.mint = mint
        limits = configuration.limits
        for listener in listeners {
            acceptors.append(
                try Acceptor(listener, on: loop, onExhausted: Self.logExhaustion, onAccept: accept))
        }
    }

    func apply(_ configuration: Configuration) {
        upstream.apply(configuration)
        limits = configuration.limits
        for caller in callers.values { caller.rulesChanged() }
    }

    func stopAccepting() { for acceptor in acceptors { acceptor.stop() } }

    /// Calls back when the last exchange has ended.
    func drain(then done: @escaping @Sendable () -> Void) {
        (isDraining, onDrained) = (true, done)
        for caller in callers.values { caller.closeIfIdle() }
        if callers.isEmpty { onDrained.take()?() }
    }

    /// Sends the refusal to the journal or the log, and returns the caller's answer.
    @discardableResult
    func record(_ refusal: Refusal, for client: SocketAddress, going endpoint: Endpoint?) -> LocalResponse {
        guard case .violation(var violation, _, _) = refusal else {
            let fields: JSON = [
                "fault": refusal.name, "host": endpoint?.host, "port": endpoint.map { Int($0.port) },
                "client": client, "detail": refusal.detail.asSentence,
            ]
            ServerLog.write("fault", level: .warning, fields)
            return LocalResponse(refusal, id: nil)
        }
        violation.client = client
        return LocalResponse(refusal, id: upstream.services.journal?.record(violation))
    }

    private func accept(_ socket: Socket, from client: SocketAddress) {
        guard let channel = try? Channel(socket, on: loop) else { return }
        let caller = CallerConnection(channel, from: client, worker: self)
        let key = ObjectIdentifier(caller)
        callers[key] = caller
        channel.onSent = { [self] in
            callers[key] = nil
            if callers.isEmpty { onDrained.take()?() }
        }
    }

    private static func logExhaustion(_ error: SystemError) {
        ServerLog.write("accept-failed", level: .error, ["detail": "Cannot accept a connection: \(error)."])
    }
}
