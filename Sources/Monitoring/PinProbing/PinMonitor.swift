// PinProbing has one type, `PinMonitor`. It connects through Upstream and reads the journal, and leaves it to
// PinLifecycle to judge what it finds.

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
    /// The first round comes early, so that a gateway which restarts more often than its interval still probes.
    private static let firstDelay = Duration.minutes(5)
    private static let concurrency = 8

    private let upstream: Upstream
    private var timer: Timer?
    private var isProbing = false

    package init(_ upstream: Upstream) {
        self.upstream = upstream
        scheduleRound(within: Self.firstDelay)
    }

    package func apply(_ configuration: Configuration) {
        let hasNewInterval = configuration.probeInterval != upstream.configuration.probeInterval
        upstream.apply(configuration)
        // A round that is under way schedules the next one when it ends.
        if hasNewInterval, !isProbing { scheduleRound(within: Self.firstDelay) }
    }

    private func scheduleRound(within limit: Duration? = nil) {
        timer?.cancel()
        guard let interval = upstream.configuration.probeInterval else { return }
        timer = upstream.loop.after(min(interval, limit ?? interval)) { [self] in
            isProbing = true
            upstream.loop.spawn { [self] in
                await probeAll()
                isProbing = false
                scheduleRound()
            }
        }
    }

    private func probeAll() async {
        let configuration = upstream.configuration
        let endpoints = await WorkerPool.computing.run {
            let reached = Self.reachedLately(in: configuration.state)
            return (configuration.pinnedEndpoints + reached.filter(configuration.rules.isPinnedAndAllowed))
                .distinct
        }
        await upstream.loop.forEach(endpoints, atOnce: Self.concurrency) { await self.examine($0) }
    }

    private func examine(_ endpoint: Endpoint) async {
        let probe = await upstream.probe(endpoint, showsIdentity: false)
        let rule = upstream.configuration.rules.rule(for: endpoint)
        for problem in probe.problemsOfOtherTargets {
            log("probe-failed", problem, about: endpoint, under: rule)
        }
        if let refusal = probe.refusal {
            let problem = Problem("a caller would get \(refusal.name): \(refusal.detail)", hint: refusal.fix)
            log("probe-failed", problem, about: endpoint, under: rule)
            return
        }
        guard case .success(let proof)? = probe.verdict, let pins = rule.pins else { return }
        let state = upstream.configuration.state
        let warnings = await WorkerPool.computing.run {
            let earlier = PinWarning.paths(before: proof.path, in: Self.history(of: endpoint, in: state))
            return PinWarning.signs(in: proof.paths, pins: pins, earlier: earlier, at: .now)
        }
        for warning in warnings { log(warning.name, warning.problem, about: endpoint, under: rule) }
    }

    private func log(_ name: String, _ problem: Problem, about endpoint: Endpoint, under rule: Rule) {
        ServerLog.write(
            .pinWarning, level: .warning,
            [
                "warning": name, "host": endpoint.host, "port": Int(endpoint.port),
                "rule": rule.place(of: .pins),
                "detail": problem.message.asSentence, "hint": problem.hint,
            ])
    }

    /// The endpoints that passed in the last week. A wildcard names no host, so its hosts are found this way.
    private static func reachedLately(in state: FilePath) -> [Endpoint] {
        let seen = try? SQLiteJournal.existing(in: state)?.seenChains(of: nil, since: .now - .days(7))
        return (seen ?? []).map(\.sighting).filter { $0.refusal == nil }.map(\.endpoint)
    }

    private static func history(of endpoint: Endpoint, in state: FilePath) -> [PinWarning.SeenPath] {
        let seen = try? SQLiteJournal.existing(in: state)?.seenChains(of: endpoint.host, since: nil)
        return (seen ?? []).filter { $0.sighting.endpoint == endpoint }
            .map { PinWarning.SeenPath($0.sighting.path, firstSeen: $0.firstSeen) }
    }
}
