import EventLoop
import Support
import TLS

/// The handshake of a connection that is passed through is the caller's, so its dial ends only when an origin
/// has answered the caller's hello. A hello carries no request, and can be sent to the next endpoint.
extension Upstream {
    /// Returns the link whose origin answered with a hello, which is in its input. Every other link is closed.
    /// `onAlert` hears of each origin that answered with an alert.
    package func pass(hello: [UInt8], over first: OriginLink, onAlert: (Alert) -> Void) async throws(Refusal)
        -> OriginLink
    {
        guard let failover = first.unfinishedDial.take() else {
            first.channel.close()
            throw .fault(.internalError, detail: "the connection to \(first.endpoint) is not passed through")
        }
        failover.connector.deadline.extend(byMilliseconds: loop.now.milliseconds(since: first.opened))
        let permit = first.takePermit()
        var link = first
        while true {
            do {
                try await failover.connector.whileWatched { () async throws(Refusal) in
                    try await send(hello, over: link, by: failover.connector)
                }
                failover.passed()
                if let permit { hold(permit, for: link) }
                return link
            } catch {
                let alert = Alert(record: link.channel.input.bytes)
                alert.map(onAlert)
                let hasHungUp = alert == nil && link.channel.end != nil && !error.isViolation
                link.channel.close()
                if hasHungUp {
                    failover.hungUpOnHello(error)
                } else {
                    failover.failed(error, mayBeCallersOwn: alert?.holdsForAnyHello == false)
                }
            }
            // The relay reviews a link whose plan is out of date.
            do {
                link = try await open(with: failover, for: first.plan, goal: .readiness, speaking: .http1)
            } catch {
                permit?.release()
                throw error
            }
            link.unfinishedDial = nil
            link.generation = first.generation
        }
    }

    private func send(_ hello: [UInt8], over link: OriginLink, by connector: OriginConnector)
        async throws(Refusal)
    {
        let origin = link.channel
        origin.write(hello)
        origin.deadline = connector.handshakeDeadline
        guard let version = await origin.hello(from: .server)?.version else {
            if let alert = Alert(record: origin.input.bytes) {
                throw .fault(
                    .tlsError,
                    detail: "\(link.endpoint) answered the caller's hello with the TLS alert \(alert)")
            }
            if origin.end == nil, origin.deadline <= loop.now {
                throw link.admission.handshakeTimeout(after: connector.limits.handshakeTimeout)
            }
            throw .fault(
                .tlsError, detail: "\(link.endpoint) did not answer with a hello of TLS 1.0 or later")
        }
        if let refusal = link.admission.shortfall(of: version, at: link.address) { throw refusal }
        link.overheardVersion = version
    }
}
