import Addresses
import EventLoop
import Journal
import PKI
import PinLifecycle
import Policy
import Support
import Telemetry
import Upstream

/// Probes every pinned host at the configured interval, and warns in the log before an outage.
package final class PinMonitor {
    /// So that a gateway which is restarted more often than its interval still probes.
    private static let firstDelay = Duration.minutes(5)
    private static let concurrency = 8

    private let upstream: Upstream
    private var timer: Timer?
    private var isProbing = false

    package init(_ upstream: Upstream) {
        self.upstream = upstream
        schedule(atMost: Self.firstDelay)
    }

    package func apply(_ configuration: Configuration) {
        let hasNewInterval = configuration.probeInterval != upstream.configuration.probeInterval
        upstream.apply(configuration)
        if hasNewInterval, !isProbing { schedule(atMost: Self.firstDelay) }
    }

    private func schedule(atMost limit: Duration? = nil) {
        timer?.cancel()
        guard let interval = upstream.configuration.probeInterval else { return }
        timer = upstream.loop.after(min(interval, limit ?? interval)) { [self] in
            isProbing = true
            upstream.loop.spawn { [self] in
                let (rules, state) = (upstream.configuration.rules, upstream.configuration.state)
                let endpoints = await WorkerPool.computing.run {
                    (rules.pinnedEndpoints + Self.reachedLately(in: state).filter(rules.isWatched)).distinct
                }
                await upstream.loop.forEach(endpoints, atOnce: Self.concurrency) { await self.examine($0) }
                isProbing = false
                schedule()
            }
        }
    }

    /// A wildcard names no host to probe, so those come from the journal.
    private static func reachedLately(in state: FilePath) -> [Endpoint] {
        let seen = try? SQLiteJournal.existing(in: state)?.seenChains(of: nil, since: .now - .days(7))
        return (seen ?? []).map(\.sighting).filter { $0.refusal == nil }.map(\.endpoint)
    }

    private func examine(_ endpoint: Endpoint) async {
        let probe = await upstream.probe(endpoint, showsIdentity: false)
        let rule = upstream.configuration.rules.rule(for: endpoint)
        func warn(_ name: String, _ detail: String, hint: String?) {
            ServerLog.write(
                .pinWarning, level: .warning,
                [
                    "warning": name, "host": endpoint.host, "port": Int(endpoint.port),
                    "rule": rule.place(of: .pins),
                    "detail": detail.asSentence, "hint": hint,
                ])
        }
        if let refusal = probe.refusal {
            return warn(
                "probe-failed", "a caller would get \(refusal.name): \(refusal.detail)", hint: refusal.fix)
        }
        guard case .success(let proof)? = probe.verdict, let pins = rule.pins else { return }
        let state = upstream.configuration.state
        let signs = await WorkerPool.computing.run {
            let seen =
                (try? SQLiteJournal.existing(in: state)?.seenChains(of: endpoint.host, since: nil)) ?? []
            // Only chains from before today's first appeared: a host that has gone back is on its first pin.
            let here = seen.filter { $0.sighting.endpoint == endpoint }
            let since = here.filter { $0.sighting.path == proof.path }.map(\.firstSeen).min() ?? .now
            let earlier = here.filter { $0.firstSeen < since }.map(\.sighting.path)
            return PinWarning.signs(in: proof.paths, pins: pins, earlier: earlier, at: .now)
        }
        for sign in signs { warn(sign.name, sign.problem.message, hint: sign.problem.hint) }
    }
}
