import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Upstream

/// Whether a caller is within its limits, and still allowed where it is.
extension CallerSession {
    /// Identifies the caller, and counts this connection as its own. Nil when no callers are configured.
    func admit(_ login: CallerLogin?, going endpoint: Endpoint?) async throws(Refusal) -> Caller? {
        guard isWithinLimit else {
            let detail =
                "the gateway has \(worker.limits.connections) connections, which is `limits.connections`"
            throw .fault(.tooManyConnections, detail: detail)
        }
        guard let caller = try await identify(login, going: endpoint) else { return nil }
        guard countedAgainst != caller.name, openChannels > 0 else { return caller }
        guard worker.quotas.takeSlot(for: caller) else {
            let detail = "the caller \(caller.name) has as many connections as its `max_connections` allows"
            throw .fault(.tooManyConnections, detail: detail)
        }
        releaseSlot()
        countedAgainst = caller.name
        return caller
    }

    /// Counts a request, or a relayed connection, against the caller's rate.
    func countRequest(by caller: Caller?) throws(Refusal) {
        guard let caller, let rate = caller.rateLimit else { return }
        guard worker.quotas.takeRequest(for: caller.name, rate: rate, at: worker.loop.now) else {
            let detail = "the caller \(caller.name) is over its `max_requests_per_second` of \(rate)"
            throw .fault(.tooManyRequests, detail: detail)
        }
    }

    /// Stops counting this connection against the caller's `max_connections`.
    func releaseSlot() {
        if let countedAgainst { worker.quotas.releaseSlot(of: countedAgainst) }
        countedAgainst = nil
    }

    /// Runs a dial. A caller that hangs up while a stalled origin is being dialled gets its slot back at once,
    /// and gives up its `turn` in the rule's queues.
    func whileDialling<Value>(
        for channel: Channel, turn: Turn?, _ dial: () async throws(Refusal) -> Value
    ) async throws(Refusal) -> Value {
        channel.onEnd = { [self] in
            releaseSlot()
            turn?.cancel()
        }
        defer { channel.onEnd = nil }
        return try await dial()
    }

    /// Calls back if the rules now in force would refuse this caller this connection.
    func review(
        _ link: OriginLink, to destination: Destination, as login: CallerLogin?,
        carrying request: RequestHead?, onRefusal: @escaping (Refusal) -> Void
    ) {
        worker.loop.spawn { [self] in
            do throws(Refusal) {
                let caller = try await identify(login, going: destination.endpoint)
                let current = Destination(
                    destination.endpoint, scheme: destination.scheme, asker: .caller(caller?.name),
                    handling: destination.handling)
                try await worker.upstream.review(link, for: current, carrying: request)
            } catch {
                onRefusal(error)
            }
        }
    }
}
