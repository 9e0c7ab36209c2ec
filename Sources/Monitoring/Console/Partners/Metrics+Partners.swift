import Policy
import Support
import Telemetry

extension Metrics {
    /// A rule has series from its first traffic until it leaves the configuration.
    mutating func addPartners(of traffic: Traffic, under configuration: Configuration) {
        var requests: [Sample] = []
        var faults: [Sample] = []
        var durations: [(KeyValuePairs<String, String>, Histogram)] = []
        let partners = traffic.partners.filter { configuration.has($0.key) }
        for (rule, totals) in partners.map({ ($0.key.description, $0.value) }).sorted(by: { $0.0 < $1.0 }) {
            let callers = totals.requests.map { ($0.key?.text ?? "", $0.value) }.sorted { $0.0 < $1.0 }
            for (caller, counts) in callers {
                // The zeros let Prometheus see a caller's first error as an increase.
                requests += RequestOutcome.allCases.map {
                    Sample(["rule": rule, "caller": caller, "code": $0.label], counts[$0] ?? 0)
                }
            }
            faults += totals.faults.sorted { $0.key < $1.key }.map {
                Sample(["rule": rule, "fault": $0.key], $0.value)
            }
            for phase in ExchangePhase.allCases {
                durations.append(
                    (["rule": rule, "phase": phase.name], totals.durations[phase] ?? Histogram()))
            }
        }
        add("partner_requests_total", "Requests and relays under a rule, by what the caller got.", requests)
        add("partner_faults_total", "Exchanges under a rule that a fault or a violation ended.", faults)
        add("partner_duration_seconds", "The phases before a response's head.", histograms: durations)
        add(
            "partner_up", "0 while an endpoint of a rule keeps failing.",
            traffic.endpoints.all.map {
                Sample(["rule": $0.rule.description, "endpoint": $0.endpoint], $0.isUp ? 1 : 0)
            })
    }
}

extension Configuration {
    func has(_ partner: PartnerName) -> Bool { partner.pattern.map(rules.has) ?? true }
}
