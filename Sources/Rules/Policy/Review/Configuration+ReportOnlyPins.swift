import Addresses
import Support
import Trust

/// Report-only pins let a request pass, but never a secret. So a mismatch still refuses the callers of a host
/// that has a credential, and of any credential whose tokens come from that host.
extension Configuration {
    /// The credentials that callers cannot have while the endpoint misses its report-only pins.
    package func credentials(sentTo endpoint: Endpoint) -> [String] {
        var names = rules.rule(for: endpoint).credentialNames
        for credential in credentials.all where credential.client?.tokenHosts.contains(endpoint.host) == true
        {
            names.append(credential.name)
        }
        return names.distinct.filter(isWithheldAfterPinReport)
    }

    package func isWithheldAfterPinReport(credential name: String) -> Bool {
        credentials[name]?.passesPinReports != true
    }

    func adviceOnReportOnlyPins(at now: Timestamp) -> [Problem] {
        guard !credentials.names.isEmpty else { return [] }
        func advice(on rule: Rule, credential: String?) -> Problem? {
            guard let credential, isWithheldAfterPinReport(credential: credential), rule.action != .deny,
                let pins = rule.pins, !pins.enforce,
                !pins.hasExpired(at: now)
            else { return nil }
            return Problem(
                "these pins are report-only, but after a mismatch the callers that need the credential "
                    + "\(credential.quoted) get 503 credential-unavailable",
                at: rule.place(of: .pins),
                hint: "treat them as enforced: run `pingate pins test` before each change; "
                    + "or give the credential `despite_pin_reports: true`, which may send it to an impostor")
        }
        let onAPIs = RuleTable.regions(affecting: [.pins, .credential, .requests, .action], in: [rules])
            .map { rules.rule(for: $0) }
            .map { advice(on: $0, credential: $0.credentialNames.first(where: isWithheldAfterPinReport)) }
        let onTokenHosts = credentials.all.flatMap { credential in
            let hosts = (credential.client?.tokenHosts ?? []).sorted().map { HostPattern(.exact($0)) }
            return PatternIndex.regions(of: hosts, in: [rules.index]).map {
                advice(on: rules.rule(for: $0), credential: credential.name)
            }
        }
        return (onAPIs + onTokenHosts).compactMap(\.self)
    }
}

extension Finding {
    /// This report of a pin mismatch, as the reason why callers cannot have the credential.
    package func withholding(_ credential: String) -> Finding {
        var finding = self
        finding.kind = .credentialUnavailable
        finding.detail =
            "callers get 503, as the credential \(credential.quoted) is never sent past a mismatch, "
            + "even of report-only pins: \(detail)"
        return finding
    }
}
