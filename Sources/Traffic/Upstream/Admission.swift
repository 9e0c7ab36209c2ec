import Addresses
import Journal
import Policy
import Support
import TLS
import Trust

/// A destination that the rules allow, and the rule that governs it.
package struct Admission: Sendable {
    package let destination: Destination
    /// The destination's endpoint, except that an upgrade turns port 80 into 443.
    package let endpoint: Endpoint
    package let usesTLS: Bool
    package let rule: Rule
    private let timeouts: RuleTimeouts?
    let isReported: Bool

    package init(_ destination: Destination, under configuration: Configuration) throws(Refusal) {
        self.destination = destination
        let rules = configuration.rules
        let asked = rules.rule(for: destination.endpoint)
        let secure = Endpoint(host: destination.endpoint.host, port: 443)
        let mayUpgrade = destination.scheme == .http && destination.asker != .fetch
        let isPortClosed = asked.action == .deny && asked.pattern(of: .action)?.port != nil
        if mayUpgrade, destination.endpoint.port == 80, !isPortClosed,
            asked.upgrades || rules.rule(for: secure).upgrades
        {
            endpoint = secure
            usesTLS = true
            rule = rules.rule(for: secure)
        } else {
            endpoint = destination.endpoint
            rule = asked
            usesTLS = destination.scheme == .https || (mayUpgrade && asked.upgrades)
        }
        timeouts = RuleTimeouts(of: rule)
        isReported = rule.action == .report && (destination.asker != .fetch || rule.actionIsFromPattern)
        try checkAccess()
        if case .caller = destination.asker { try checkHandling(given: configuration.credentials) }
    }

    /// What to put in the journal, for a rule with `action: report`.
    package var report: Violation? {
        guard isReported else { return nil }
        var report = violation(
            .denied, .action, "`action: deny` would block connections to \(endpoint)", action: .reported)
        report.fix = "if the call is meant, give \(endpoint.host) a rule with `action: allow`"
        return report
    }

    package var identityName: String? {
        guard usesTLS, destination.asker != .fetch else { return nil }
        if case .gateway(let chosen?) = destination.asker { return chosen }
        return rule.identity(for: destination.caller)
    }

    /// The top-level limits, with the rule's own timeouts in place.
    func limits(given general: Limits) -> Limits { timeouts?.applied(to: general) ?? general }

    var requirements: TrustRequirements {
        var trust = rule.trust
        // A fetch that needed fetches of its own could wait for itself.
        if destination.asker == .fetch {
            trust.fetchesIntermediates = false
            if trust.revocation != .off { trust.revocation = .stapled }
        }
        return trust
    }

    /// The name to send as SNI. The evaluator holds the certificate to the same one.
    var serverName: HostName { rule[RuleKeys.serverName] ?? endpoint.host }

    var offer: TLSOffer {
        var offer = TLSOffer(
            minimumVersion: rule.transport.minimumVersion,
            requiresForwardSecrecy: rule.transport.requiresForwardSecrecy,
            allowsWeakSignatures: rule.trust.allowsWeakCertificates,
            allowsRenegotiation: rule.transport.allowsRenegotiation)
        offer.maximumVersion = rule[RuleKeys.maxTLS]
        offer.extraCurves = rule[RuleKeys.extraCurves]
        offer.requiresSecureRenegotiation = rule[RuleKeys.secureRenegotiation]
        if rule[RuleKeys.postQuantum] { offer.requirePostQuantum() }
        return offer
    }

    private func checkAccess() throws(Refusal) {
        let isFetch = destination.asker == .fetch
        if rule.action == .deny, !isFetch || rule.actionIsFromPattern {
            throw refusal(
                .denied, .action, "the rules do not allow connections to \(endpoint)",
                fix: "give \(endpoint.host) a rule with `action: allow`")
        }
        guard !isFetch else { return }
        if let ports = rule.ports, !ports.contains(endpoint.port) {
            let listed = ports.sorted().map(String.init).joined(separator: ", ")
            throw refusal(
                .denied, .ports,
                "port \(endpoint.port) of \(endpoint.host) is not among the allowed (\(listed))",
                fix: "if the call is meant, set `ports: [\(listed), \(endpoint.port)]` for this host")
        }
        let isForGateway =
            if case .gateway = destination.asker { true } else { destination.asker == .probe(as: nil) }
        if let callers = rule.callers, !isForGateway,
            destination.caller.map(callers.contains) != true
        {
            let caller = destination.caller.map { "the caller \($0)" } ?? "an unnamed caller"
            let widened = destination.caller.map { (callers.sorted() + [$0]).map(\.text) } ?? ["any"]
            var denial = violation(.denied, .callers, "\(caller) may not reach \(endpoint)")
            denial.fix = "if the call is meant, set `callers: \(SettingAdvice.list(widened))` for this host"
            // The names of the other callers are for the operator alone.
            denial.fixForCaller =
                "if the call is meant, ask the gateway's operator; the violation's record has the setting"
            throw .violation(denial)
        }
        if !usesTLS, !rule.transport.allowsCleartext {
            throw refusal(
                .cleartext, .cleartext, "the request to \(endpoint) would travel without TLS",
                fix: "use https:// or set `upgrade: true`; if the host has no TLS, "
                    + SettingAdvice.loosening("transport.cleartext: true"))
        }
    }

    private func checkHandling(given credentials: CredentialTable) throws(Refusal) {
        if credentials.closes(
            endpoint, to: destination.handling == .requests ? .requests : .opaque, under: rule)
        {
            throw refusal(
                .denied, nil, "\(endpoint.host) hands out the gateway's tokens, so it is closed to callers",
                fix: "call the API itself; the gateway adds the token")
        }
        if rule.payload.usesStartTLS, destination.handling != .bytes { throw tunnelListenerRequired }
        if destination.handling != .requests, rule.requests != nil {
            throw refusal(
                .denied, .requests, "\(endpoint) has `requests`, which a relay of bytes would skip",
                fix: "send HTTP through a `proxy` or an `http` listener")
        }
        if destination.handling == .passthrough, rule.mode != .passthrough {
            throw refusal(
                .denied, .mode, "connections to \(endpoint) are no longer passed through",
                fix: "connect again, trusting the gateway's CA")
        }
    }

    /// A record with all that the rule knows filled in. `setting` is the one that was broken.
    package func violation(
        _ kind: ViolationKind, _ setting: Setting?, _ detail: String, action: Violation.Action = .blocked
    ) -> Violation {
        var violation = Violation(kind, action, detail, going: destination)
        violation.port = endpoint.port
        violation.identity = identityName
        violation.rule = setting.flatMap(rule.place(of:)) ?? rule.place
        return violation
    }

    package func refusal(
        _ kind: ViolationKind, _ setting: Setting?, _ detail: String, fix: String,
        at address: SocketAddress? = nil
    ) -> Refusal {
        var violation = violation(kind, setting, detail)
        violation.address = address
        violation.fix = fix
        return .violation(violation)
    }

    func violation(
        for finding: Finding, action: Violation.Action, in evidence: Evidence, at address: SocketAddress?
    ) -> Violation {
        let setting: Setting? =
            switch finding.kind {
            case .pinMismatch, .pinsExpired: .pins
            case .untrustedRoot: .anchors
            case .revoked, .revocationUnknown: .revocation
            case .transparency: .transparency
            case .hostnameMismatch: .serverName
            default: nil
            }
        var violation = violation(finding.kind, setting, finding.detail, action: action)
        if destination.handling == .passthrough {
            violation.detail =
                "\(violation.detail.dropLast()) (seen on a separate connection, which is weaker: the caller's own is passed through)."
        }
        violation.address = address
        violation.chain = evidence.chain
        violation.fix = finding.fix
        violation.failingCertificate = finding.certificate.flatMap(evidence.chain.firstIndex)
        violation.expectedPins = finding.expectedPins
        violation.seenPins = finding.seenPins ?? evidence.chain.map(\.pin)
        return violation
    }
}
