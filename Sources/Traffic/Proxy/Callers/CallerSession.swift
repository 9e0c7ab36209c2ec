import Addresses
import EventLoop
import HTTP
import Journal
import Policy
import Support
import TLS
import Upstream

/// Whatever is serving a caller's connection at the moment.
protocol ConnectionHandler: AnyObject {
    func closeIfIdle()
    func rulesChanged()
    /// Some origin's chain has been refused, perhaps one that is in use here.
    func chainWithdrawn()
}

/// One connection from a caller, from accept to close: who it is, and where it may be going.
final class CallerSession {
    /// What decides where a request goes.
    enum RoutingMode {
        /// Each request names a whole URL.
        case open
        case tunnel(Endpoint, Scheme)
        /// Each request names a host. The port is the one that the caller dialled, if known.
        case transparent(port: UInt16?)
    }

    let worker: Worker
    var client: SocketAddress
    var certificateNames: [String] = []
    /// Given when the tunnel was opened.
    var login: CallerLogin?
    var course = RoutingMode.open { didSet { lastTarget = nil } }
    var lastTarget: Target?
    /// The answer to every request, for a tunnel that was refused too late to say so at its door.
    var standingRefusal: Rejection?
    /// The other gateways that its CONNECT came through.
    var gatewaysPassed: [String] = []
    /// Where it has origin connections of its own. Nil until it first logs one in, as NTLM does.
    private(set) var ownedDestinations: Set<Destination>?
    var occupant: (any ConnectionHandler)? { didSet { if worker.isDraining { occupant?.closeIfIdle() } } }

    private let number: Int
    private let isWithinLimit: Bool
    private var seat: CallerName?
    private var openChannels = 0

    /// The worker gives no two sessions the same number.
    init(number: Int, from client: SocketAddress, worker: Worker) {
        self.number = number
        (self.client, self.worker) = (client, worker)
        isWithinLimit = worker.quotas.open(limit: worker.limits.connections)
    }

    /// The session lasts until each such channel has sent its last.
    func hold(_ channel: Channel) {
        openChannels += 1
        channel.onSent = { [self] in
            openChannels -= 1
            guard openChannels == 0 else { return }
            occupant = nil
            leaveSeat()
            for destination in ownedDestinations ?? [] { worker.upstream.release(destination) }
            worker.quotas.close()
            worker.forget(self)
        }
    }

    var requester: Requester { Requester(client: client, gatewaysPassed: gatewaysPassed) }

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

    // MARK: Callers that have given up

    /// Stops counting against the caller's `max_connections`.
    func leaveSeat() { seat.take().map(worker.quotas.leaveSeat) }

    /// A caller that hangs up while a stalled origin is being dialled gets its seat back at once.
    func whileDialling<Value>(for channel: Channel, _ dial: () async throws(Refusal) -> Value)
        async throws(Refusal) -> Value
    {
        channel.onEnd = { [self] in leaveSeat() }
        defer { channel.onEnd = nil }
        return try await dial()
    }

    // MARK: Who is calling

    /// Identifies the caller, and counts this connection as its own. Nil when no callers are configured.
    func admit(_ login: CallerLogin?, going endpoint: Endpoint?) async throws(Refusal) -> Caller? {
        guard isWithinLimit else {
            throw .fault(
                .tooManyConnections,
                detail:
                    "the gateway has \(worker.limits.connections) connections, which is `limits.connections`")
        }
        guard let caller = try await identify(login, going: endpoint) else { return nil }
        guard seat != caller.name, openChannels > 0 else { return caller }
        guard worker.quotas.takeSeat(for: caller) else {
            throw .fault(
                .tooManyConnections,
                detail: "the caller \(caller.name) has as many connections as its `max_connections` allows")
        }
        exchange(&seat, with: caller.name).map(worker.quotas.leaveSeat)
        return caller
    }

    /// Counts a request, or a relayed connection, against the caller's rate.
    func charge(_ caller: Caller?) throws(Refusal) {
        guard let caller, let rate = caller.rateLimit,
            !worker.quotas.takeRequest(for: caller.name, rate: rate, at: worker.loop.now)
        else { return }
        throw .fault(
            .tooManyRequests,
            detail: "the caller \(caller.name) is over its `max_requests_per_second` of \(rate)")
    }

    private func identify(_ login: CallerLogin?, going endpoint: Endpoint?) async throws(Refusal) -> Caller? {
        let callers = worker.upstream.configuration.callers
        if callers.isEmpty { return nil }
        guard let login else {
            let name = callers.caller(at: client.ip, certificateNames: certificateNames)
            if let name { return callers[name] }
            let shown = certificateNames.first.map { ", with a certificate for \($0.quoted)," } ?? ""
            throw refusal(
                .callerUnknown, "\(client.ip)\(shown) is not one of the gateway's callers", going: endpoint,
                fix: "send a caller's name and password, or add its network or certificate under `callers`")
        }
        let caller = callers[CallerName(login.user)]
        var password: [UInt8] = []
        if let item = caller?.password {
            do { password = try await worker.upstream.passwords.password(named: item) } catch {
                throw refusal(
                    .credentialUnavailable, "the caller's password cannot be checked: \(error.message)",
                    going: endpoint, fix: "store it with `pingate keychain set \(item)`")
            }
        }
        guard login.matches(password), caller?.fits(client.ip, certificateNames: certificateNames) == true
        else {
            // The name is not repeated: it may be a password in the wrong place.
            throw refusal(
                .callerUnknown, "the name and password from \(client.ip) fit none of the gateway's callers",
                going: endpoint, fix: "check both, and any `networks` or `certificate` of that caller")
        }
        return caller
    }

    private func refusal(_ kind: ViolationKind, _ detail: String, going endpoint: Endpoint?, fix: String)
        -> Refusal
    {
        var violation = Violation(kind: kind, action: .blocked, detail: detail.asSentence)
        (violation.host, violation.port) = (endpoint?.host, endpoint?.port)
        return .violation(violation, fix: fix)
    }

    /// Calls back if the rules now in force would refuse this caller this connection.
    func review(
        _ link: OriginLink, to destination: Destination, as login: CallerLogin?,
        onRefusal: @escaping (Refusal) -> Void
    ) {
        worker.loop.spawn { [self] in
            do throws(Refusal) {
                let caller = try await identify(login, going: destination.endpoint)
                let current = Destination(
                    destination.endpoint, scheme: destination.scheme, asker: .caller(caller?.name),
                    handling: destination.handling)
                try await worker.upstream.review(link, for: current)
            } catch {
                onRefusal(error)
            }
        }
    }

    // MARK: Records

    /// Sends the refusal to the journal or the log, and returns the caller's answer.
    @discardableResult
    func record(_ refusal: Refusal, going endpoint: Endpoint?) -> LocalResponse {
        guard case .violation(var violation, let fix, _) = refusal else {
            refusal.log(going: endpoint, from: client)
            return LocalResponse(refusal, id: nil)
        }
        (violation.client, violation.fix) = (client, fix)
        return LocalResponse(refusal, id: worker.upstream.services.journal?.record(violation))
    }

    func answer(for rejection: Rejection, going endpoint: Endpoint?) -> LocalResponse {
        switch rejection {
        case .malformed(let error): LocalResponse(error)
        case .refused(let refusal): record(refusal, going: endpoint)
        case .recorded(let response): response
        }
    }
}
