import Policy
import Support
import Trust

extension Deployment {
    var networkChecks: [AuditCheck] {
        [
            AuditCheck(.network1, "no-cleartext", .high, "Nothing leaves in cleartext") {
                .flaws(
                    exceptions(
                        to: .cleartext, fix: "remove the exception, and use https:// or `upgrade: true`"),
                    otherwise: "no host has `transport.cleartext`")
            },
            AuditCheck(.network1, "tls-version", .high, "Every connection uses TLS 1.2 or later") {
                .flaws(
                    exceptions(
                        to: .minTLS, fix: "ask the host's operator for TLS 1.2, and remove the exception"),
                    otherwise: "no host has a lower `transport.min_tls`")
            },
            AuditCheck(
                .network1, "forward-secrecy", .medium,
                "Every connection has forward secrecy, and none is renegotiated"
            ) {
                .flaws(
                    exceptions(
                        to: .forwardSecrecy, .renegotiation,
                        fix: "ask the host's operator for TLS 1.3, and remove the exception"),
                    otherwise: "no host is exempt")
            },
            AuditCheck(
                .network1, "own-names", .medium, "Every certificate has its host among its alternative names"
            ) {
                .flaws(
                    exceptions(
                        to: .serverName, .commonName,
                        fix:
                            "ask the host's operator for a certificate with its name, and remove the exception"
                    ),
                    otherwise: "no host has `server_name` or `common_name`")
            },
            AuditCheck(
                .network1, "usual-handshake", .medium,
                "Every host is offered TLS 1.3 and the usual curves, and needs secure renegotiation"
            ) {
                .flaws(
                    exceptions(
                        to: .maxTLS, .extraCurves, .secureRenegotiation,
                        fix: "ask the host's operator for TLS 1.3, and remove the exception"),
                    otherwise: "no host is exempt")
            },
            AuditCheck(
                .network1, "chains-judged", .medium,
                "The gateway judges every chain, with its revocation status"
            ) {
                let passedThrough = relaxations.filter { $0.setting == .mode }
                let unpinned = passedThrough.filter { configuration.rule(under: $0.pattern).pins == nil }
                let unjudged = unpinned.map {
                    Problem(
                        "\($0.summary) and no pins, which leaves the chain to the caller", at: $0.place,
                        hint: "pin the host, or intercept it")
                }
                let withoutRevocation = exceptions(
                    to: .revocation, fix: "use `revocation: stapled`, which makes no requests of its own")
                return .flaws(
                    unjudged + withoutRevocation,
                    otherwise: "no host has `revocation: off`, or is passed through without pins")
            },
            AuditCheck(.network1, "partner-routes", .low, "Every standby, source address and limit can work")
            {
                guard configuration.hasPartnerSettings else {
                    return .notApplicable("no rule has any of them")
                }
                return .flaws(
                    configuration.adviceOnPartners + configuration.sourceAddressWarnings,
                    otherwise: "none is at odds with its rule or with this machine")
            },
            AuditCheck(
                .network1, "private-addresses", .medium, "Only named hosts may lead to any private address"
            ) {
                let wide = relaxations.filter { $0.setting == .privateAddresses && $0.pattern == nil }.map {
                    Problem(
                        $0.summary, at: $0.place,
                        hint: "set it only for the hosts that need it, as a list of ranges")
                }
                return .flaws(wide, otherwise: "`defaults` does not have `private: true`")
            },
            AuditCheck(
                .network2, "partners-pinned", .high,
                "Each host that gets an identity or a credential is pinned"
            ) {
                examinePartners()
            },
            pinCheck("pins-enforced", .medium, "Pins are enforced, and have not expired") { pins in
                if pins.hasExpired(at: .now) {
                    return Problem("expired pins", hint: "confirm them, and set a later `expires`")
                }
                return pins.enforce
                    ? nil : Problem("report-only pins", hint: "enforce them once `pingate pins test` passes")
            },
            pinCheck("backup-pins", .low, "Each list of pins has a backup") { pins in
                pins.positions.first { pins[$0].count < 2 }.map {
                    Problem(
                        "only one `\($0.rawValue)` pin",
                        hint: "ask the host's operator for its next key or second CA, and pin that too")
                }
            },
        ]
    }

    /// A partner is a host that is sent a client identity or a credential.
    private func examinePartners() -> AuditCheck.Outcome {
        // The nil pattern stands for `defaults`.
        let patterns: [HostPattern?] = [nil] + configuration.patterns
        let partners = patterns.filter { pattern in
            let rule = configuration.rule(under: pattern)
            return rule.action != .deny && (!rule.identityNames.isEmpty || !rule.credentialNames.isEmpty)
        }
        guard !partners.isEmpty else { return .notApplicable("no host gets an identity or a credential") }
        let flaws = partners.compactMap { pattern -> Problem? in
            let rule = configuration.rule(under: pattern)
            guard rule.pins == nil else { return nil }
            return Problem(
                "\(pattern.hosts) has no pins",
                at: rule.place ?? rule.place(of: .identity) ?? rule.place(of: .credential),
                hint: "`pingate pins learn HOST` proposes some")
        }
        return .flaws(flaws, otherwise: "\(partners.count.counting("such rule")), all with pins")
    }

    /// A check of each pin set. The message of a `flaw` ends the sentence "HOST has …".
    private func pinCheck(
        _ id: String, _ severity: AuditCheck.Severity, _ title: String, flaw: (PinSet) -> Problem?
    ) -> AuditCheck {
        AuditCheck(.network2, id, severity, title) {
            let stated = configuration.statedPins
            guard !stated.isEmpty else { return .notApplicable("no host is pinned") }
            let flaws = stated.compactMap { set in
                flaw(set.pins).map {
                    Problem("\(set.pattern.hosts) has \($0.message)", at: set.place, hint: $0.hint)
                }
            }
            return .flaws(flaws, otherwise: "\(stated.count.counting("pin set")) examined")
        }
    }
}
