import Journal
import Policy
import Support
import Telemetry
import Upstream

/// The metrics, in Prometheus's text format. A label's values are fixed or come from the configuration, so
/// traffic cannot add series.
struct Metrics {
    struct Sample {
        let labels: KeyValuePairs<String, String>
        let value: Int

        init(_ labels: KeyValuePairs<String, String>, _ value: Int) {
            self.labels = labels
            self.value = value
        }

        /// The labels in braces, or nothing if there are none.
        var labelText: String { Metrics.braced(labels.map(Metrics.label)) }
    }

    private(set) var text = ""

    init(_ report: StatusReport, pins: [Expiry]) {
        addViolations(report.journal)
        addTraffic(report.traffic.totals)
        addPartners(of: report.traffic, under: report.facts.configuration)
        addHealth(report)
        addExpiries(report.keyExpiries + pins)
        addUpkeep(report.facts.upkeep)
        addSinks(report.sinks)
    }

    private mutating func addViolations(_ counts: JournalCounts) {
        let samples = ViolationKind.allCases.flatMap { kind in
            Violation.Action.allCases.map { action -> Sample in
                let count = counts.violations.first { $0.key.kind == kind && $0.key.action == action }?.value
                return Sample(["kind": kind.rawValue, "action": action.rawValue], count ?? 0)
            }
        }
        add("violations_total", "Refusals and reports.", samples)
        add(
            "violations_waiting", "Violations that wait in memory for the journal's disk.",
            counts.waitingViolations)
        add("violations_lost_total", "Violations that the journal could not store.", counts.lostViolations)
        add("sightings_lost_total", "Seen chains that the journal could not store.", counts.lostSightings)
        add("usage_lost_total", "Updates that the usage record could not store.", counts.lostUsage)
    }

    private mutating func addTraffic(_ traffic: TrafficTotals) {
        func sides(_ caller: TrafficTotals.Count, _ origin: TrafficTotals.Count) -> [Sample] {
            [Sample(["side": "caller"], traffic[caller]), Sample(["side": "origin"], traffic[origin])]
        }
        let classes: [TrafficTotals.Count] = [.answered2xx, .answered3xx, .answered4xx, .answered5xx]
        add(
            "requests_total", "Requests, by the status that the caller got.",
            zip(2..., classes).map { digit, count in Sample(["code": "\(digit)xx"], traffic[count]) })
        add("relays_total", "Connections relayed as bytes or passed through.", traffic[.relays])
        add("handshakes_total", "Full TLS handshakes.", sides(.callerHandshakes, .originHandshakes))
        add(
            "resumptions_total", "TLS handshakes that resumed a session.",
            sides(.callerResumptions, .originResumptions))
        add("pool_hits_total", "Requests that found a connection in the pool.", traffic[.poolHits])
        add("dials_total", "Connections dialled to origins.", traffic[.dials])
        add(
            "open_connections", "Connections that are open, pooled ones included.",
            sides(.openCallers, .openOrigins))
        add(
            "request_duration_seconds", "From a request's head to its response's head.",
            histograms: [([:], traffic.latency)])
    }

    private mutating func addHealth(_ report: StatusReport) {
        let reloads = report.facts.reloads
        add("ready", "1 while /readyz answers 200.", report.readiness.isReady ? 1 : 0)
        add("agent_up", "1 while the key agent answers.", report.keychain == nil ? 0 : 1)
        add(
            "identity_usable", "1 while an identity that the rules name is at hand and within its dates.",
            report.identities.map {
                Sample(["identity": $0.name], StatusReport.isUsable($0.certificate) ? 1 : 0)
            })
        add(
            "cluster_keys_up",
            "0 while the keys for service accounts' tokens are needed and cannot be fetched.",
            report.clusterKeys.map { $0.hasKeys && $0.problem == nil } ?? true ? 1 : 0)
        add("start_time_seconds", "When the proxy process started.", report.started.seconds)
        add(
            "reloads_total", "Attempts to reload the configuration.",
            [
                Sample(["result": "success"], reloads.successes),
                Sample(["result": "failure"], reloads.failures),
            ])
        add(
            "config_last_reload_successful", "0 while the files on disk are not the rules being served.",
            reloads.notInForce == nil ? 1 : 0)
        let reasons = reloads.notInForce?.obstacles.map(\.reason) ?? []
        add(
            "config_not_in_force", "1 for each reason why the files on disk are not the rules being served.",
            ReloadObstacle.Reason.allCases.map {
                Sample(["reason": $0.rawValue], reasons.contains($0) ? 1 : 0)
            })
        add("config_generation", "How many configurations have been served.", reloads.generation)
    }

    private mutating func addExpiries(_ expiries: [Expiry]) {
        var identities: [Sample] = []
        var authority: [Sample] = []
        var sets: [Sample] = []
        var certificates: [Sample] = []
        for expiry in expiries {
            let time = expiry.time.seconds
            switch expiry.thing {
            case .identity(let name): identities.append(Sample(["identity": name], time))
            case .authority: authority.append(Sample([:], time))
            case .pins(let pattern): sets.append(Sample(["pattern": pattern.label], time))
            case .pinnedCertificate(let pattern, let pin):
                certificates.append(Sample(["pin": pin.description, "pattern": pattern.label], time))
            }
        }
        add("identity_expiry_timestamp_seconds", "When a client identity's certificate expires.", identities)
        add("ca_expiry_timestamp_seconds", "When the CA that callers trust expires.", authority)
        add("pins_expiry_timestamp_seconds", "When a set of pins stops blocking.", sets)
        add(
            "pinned_certificate_expiry_timestamp_seconds",
            "When the last known certificate for a pin expires.", certificates)
    }

    private mutating func addSinks(_ sinks: [(sink: SinkName, counts: Deliveries.Counts)]) {
        func each(_ value: (Deliveries.Counts) -> Int) -> [Sample] {
            sinks.map { Sample(["sink": $0.sink.description], value($0.counts)) }
        }
        add("sink_up", "0 while the last attempt to deliver has failed.", each { $0.problem == nil ? 1 : 0 })
        add("sink_backlog", "Records that a sink has yet to take.", each(\.backlog))
        add("sink_delivered_total", "Records that a sink has taken.", each(\.delivered))
        add("sink_failures_total", "Attempts to deliver that failed.", each(\.failures))
        add("sink_dropped_total", "Records that a sink will never get.", each(\.dropped))
    }

    private mutating func add(_ name: String, _ help: String, _ value: Int) {
        add(name, help, [Sample([:], value)])
    }

    mutating func add(_ name: String, _ help: String, _ samples: [Sample]) {
        guard !samples.isEmpty else { return }
        let type = name.hasSuffix("_total") ? "counter" : "gauge"
        text += "# HELP pingate_\(name) \(help)\n"
        text += "# TYPE pingate_\(name) \(type)\n"
        for sample in samples { text += "pingate_\(name)\(sample.labelText) \(sample.value)\n" }
    }

    mutating func add(
        _ name: String, _ help: String, histograms: [(KeyValuePairs<String, String>, Histogram)]
    ) {
        guard !histograms.isEmpty else { return }
        text += "# HELP pingate_\(name) \(help)\n"
        text += "# TYPE pingate_\(name) histogram\n"
        let bounds = Histogram.bounds.map { "\(Double($0) / 1000)" } + ["+Inf"]
        for (pairs, histogram) in histograms {
            let labels = pairs.map(Self.label)
            var total = 0
            for (bound, count) in zip(bounds, histogram.buckets) {
                total += count
                text += "pingate_\(name)_bucket\(Self.braced(labels + ["le=\"\(bound)\""])) \(total)\n"
            }
            text += "pingate_\(name)_sum\(Self.braced(labels)) \(Double(histogram.sumMilliseconds) / 1000)\n"
            text += "pingate_\(name)_count\(Self.braced(labels)) \(total)\n"
        }
    }

    /// Once no control character is left, JSON's escapes are the same as Prometheus's.
    private static func label(_ name: String, _ value: String) -> String {
        "\(name)=\(value.printable.json.text)"
    }

    private static func braced(_ labels: [String]) -> String {
        labels.isEmpty ? "" : "{\(labels.joined(separator: ","))}"
    }
}
