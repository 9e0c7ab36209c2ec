import Journal
import Support

extension GatewayStatus {
    /// Prometheus's text format. Every label has a small, fixed set of values.
    var metrics: String {
        let (reloads, counts) = (current.reloads, journal.counts)
        let violations = ViolationKind.allCases.flatMap { kind in
            Violation.Action.allCases.map { action in
                let count = counts.violations.first { $0.key.kind == kind && $0.key.action == action }?.value
                return ("{kind=\"\(kind)\",action=\"\(action)\"}", count ?? 0)
            }
        }
        return [
            family("violations_total", "counter", "Refusals and reports.", violations),
            family(
                "violations_lost_total", "counter", "Violations that the journal could not store.",
                [("", counts.lostViolations)]),
            family(
                "reloads_total", "counter", "Attempts to reload the configuration.",
                [("{result=\"success\"}", reloads.successes), ("{result=\"failure\"}", reloads.failures)]),
            family(
                "config_last_reload_successful", "gauge",
                "0 while the files on disk are not the rules being served.",
                [("", reloads.hasLastFailed ? 0 : 1)]),
            family(
                "config_generation", "gauge", "How many configurations have been served.",
                [("", reloads.generation)]),
        ].joined()
    }

    private func family(
        _ name: String, _ type: String, _ help: String, _ samples: [(labels: String, value: Int)]
    ) -> String {
        "# HELP pingate_\(name) \(help)\n# TYPE pingate_\(name) \(type)\n"
            + samples.map { "pingate_\(name)\($0.labels) \($0.value)\n" }.joined()
    }
}
