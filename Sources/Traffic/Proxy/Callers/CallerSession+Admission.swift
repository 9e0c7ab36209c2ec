import Addresses
import EventLoop
import HTTP
import Journal
import Policy
import Support
import TLS
import Upstream

/// Who is calling, and whether it is within its limits.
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

    /// Runs a dial. A caller that hangs up while a stalled origin is being dialled gets its slot back at once.
    func whileDialling<Value>(for channel: Channel, _ dial: () async throws(Refusal) -> Value)
        async throws(Refusal)
        -> Value
    {
        channel.onEnd = { [self] in releaseSlot() }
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

    private func identify(_ login: CallerLogin?, going endpoint: Endpoint?) async throws(Refusal) -> Caller? {
        let callers = worker.upstream.configuration.callers
        if callers.isEmpty { return nil }
        guard let login else {
            if let name = callers.caller(at: client.ip, certificateNames: certificateNames) {
                return callers[name]
            }
            let shown = certificateNames.first.map { ", with a certificate for \($0.quoted)," } ?? ""
            throw refusal(
                .callerUnknown, "\(client.ip)\(shown) is not one of the gateway's callers", going: endpoint,
                fix: "send a caller's name and password, or add its network or certificate under `callers`")
        }
        let caller = callers[CallerName(login.user)]
        let password = try await password(of: caller, going: endpoint)
        guard login.matches(password), caller?.fits(client.ip, certificateNames: certificateNames) == true
        else {
            // The name is not repeated: it may be a password in the wrong place.
            throw refusal(
                .callerUnknown, "the name and password from \(client.ip) fit none of the gateway's callers",
                going: endpoint, fix: "check both, and any `networks` or `certificate` of that caller")
        }
        return caller
    }

    /// Empty for an unknown caller, and for one that has no password.
    private func password(of caller: Caller?, going endpoint: Endpoint?) async throws(Refusal) -> [UInt8] {
        guard let item = caller?.password else { return [] }
        do { return try await worker.upstream.passwords.password(named: item) } catch {
            throw refusal(
                .credentialUnavailable, "the caller's password cannot be checked: \(error.message)",
                going: endpoint, fix: "store it with `pingate keychain set \(item)`")
        }
    }

    private func refusal(_ kind: ViolationKind, _ detail: String, going endpoint: Endpoint?, fix: String)
        -> Refusal
    {
        var violation = Violation(kind: kind, action: .blocked, detail: detail.asSentence)
        violation.host = endpoint?.host
        violation.port = endpoint?.port
        violation.fix = fix
        return .violation(violation)
    }
}
