import Addresses
import Glibc
import Support

package struct DialFailure: Error, Sendable {
    package let address: SocketAddress?
    package let cause: SystemError
}

extension EventLoop {
    /// Connects to whichever address answers first. Each next one is tried when the last has failed, or
    /// has been silent for a moment (RFC 8305). `isUnwanted` is asked on every tick, and ends the wait early.
    package func dial(
        _ addresses: [SocketAddress], from source: IPAddress? = nil, timeout: Duration,
        unless isUnwanted: () -> Bool = { false }
    ) async throws(DialFailure) -> (socket: Socket, address: SocketAddress) {
        let race = ConnectionRace(on: self, among: addresses, from: source)
        let deadline = after(timeout) { race.end(.failure(race.timedOut)) }
        defer { deadline.cancel() }
        race.startNext()
        while true {
            if let outcome = race.outcome { return try outcome.get() }
            await race.ended.wait(atMost: Self.tickInterval, on: self)
            if isUnwanted() { race.end(.failure(race.timedOut)) }
        }
    }
}

private final class ConnectionRace {
    typealias Outcome = Result<(socket: Socket, address: SocketAddress), DialFailure>

    let ended = AsyncCondition()
    private(set) var outcome: Outcome?
    private let loop: EventLoop
    private let source: IPAddress?
    private var untried: ArraySlice<SocketAddress>
    private var attempts: [(socket: Socket, address: SocketAddress, watcher: Watcher)] = []
    private var headStart: Timer?
    private var lastFailure = DialFailure(address: nil, cause: SystemError(EHOSTUNREACH))

    init(on loop: EventLoop, among addresses: [SocketAddress], from source: IPAddress?) {
        self.source = source
        self.loop = loop
        untried = Self.alternatingFamilies(addresses)[...]
    }

    var timedOut: DialFailure { DialFailure(address: attempts.first?.address, cause: SystemError(ETIMEDOUT)) }

    func startNext() {
        headStart?.cancel()
        while let address = untried.popFirst() {
            do { try start(address) } catch {
                lastFailure = DialFailure(address: address, cause: error)
                continue
            }
            if !untried.isEmpty { headStart = loop.after(.milliseconds(250), startNext) }
            return
        }
        if attempts.isEmpty { end(.failure(lastFailure)) }
    }

    func end(_ result: Outcome) {
        guard outcome == nil else { return }
        outcome = result
        headStart?.cancel()
        for loser in exchange(&attempts, with: []) {
            loser.watcher.close()
            loser.socket.close()
        }
        ended.notify()
    }

    private func start(_ address: SocketAddress) throws(SystemError) {
        let socket = try Socket(connectingTo: address, from: source)
        let watcher: Watcher
        do { watcher = try Watcher(socket.descriptor, for: .writable, on: loop) } catch {
            socket.close()
            throw error
        }
        attempts.append((socket, address, watcher))
        watcher.onReady = { [self] _ in
            attempts.removeAll { $0.watcher === watcher }
            watcher.close()
            guard let cause = socket.pendingError else { return end(.success((socket, address))) }
            socket.close()
            lastFailure = DialFailure(address: address, cause: cause)
            startNext()
        }
    }

    private static func alternatingFamilies(_ addresses: [SocketAddress]) -> [SocketAddress] {
        let preferred = addresses.filter { $0.ip.isV4 == addresses.first?.ip.isV4 }
        let others = addresses.filter { $0.ip.isV4 != addresses.first?.ip.isV4 }
        return addresses.indices.flatMap {
            preferred.dropFirst($0).prefix(1) + others.dropFirst($0).prefix(1)
        }
    }
}
