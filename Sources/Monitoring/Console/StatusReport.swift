import Cluster
import HTTP
import Journal
import PKI
import Policy
import Support
import Telemetry
import Upstream

/// The gateway's state at one moment.
struct StatusReport {
    enum Readiness {
        /// `notes` names the faults that fall short of an outage.
        case ready(notes: [String])
        case notReady(String)
    }

    let facts: GatewayStatus.Facts
    let journal: JournalCounts
    let traffic: Traffic
    let sinks: [(sink: SinkName, counts: Deliveries.Counts)]
    let started: Timestamp
    /// Nil unless some caller is known by a service account.
    let clusterKeys: TokenVerifier.Health?
    /// Nil when the agent does not answer.
    let keychain: KeychainFacts?
    /// Empty when the agent does not answer.
    let identities: [IdentitySurvey.Finding]
    private let agentProblem: Problem?

    init(
        of status: GatewayStatus, keychain: KeychainFacts?, identities: [IdentitySurvey.Finding],
        isAgentAnswering: Bool
    ) {
        facts = status.current
        journal = status.journal.counts
        traffic = status.traffic
        sinks = status.deliveries.all
        started = status.started
        clusterKeys = status.tokens.health
        let isAgentUp = isAgentAnswering && keychain?.isAgentUp == true
        self.keychain = isAgentUp ? keychain : nil
        self.identities = isAgentUp ? identities : []
        agentProblem =
            isAgentAnswering ? keychain?.authority.problem : Problem("the key agent does not answer")
    }

    private var authority: Certificate? { try? keychain?.authority.get() }

    /// The answer to `/readyz`. That route needs no token, so the answer names no identity and no file.
    var readiness: Readiness {
        if facts.isDraining { return .notReady("draining") }
        if let agentProblem { return .notReady("keychain: \(agentProblem.message.printable)") }
        if let authority, authority.notAfter < .now {
            return .notReady("keychain: the CA expired on \(authority.notAfter.day)")
        }
        let unusable = identities.count { !Self.isUsable($0.certificate) }
        // A new pod must not take the place of one that has the keys. One that has lost them is no worse than the rest.
        if clusterKeys?.hasEverHadKeys == false, facts.reloads.successes == 0 {
            return .notReady("the cluster's keys have not been fetched")
        }
        var notes: [String] = []
        if clusterKeys?.hasKeys == false { notes.append("without the cluster's keys") }
        if facts.reloads.notInForce != nil { notes.append("on the last good configuration") }
        if unusable > 0 { notes.append("with \(unusable) of its identities missing, locked or expired") }
        return .ready(notes: notes)
    }

    static func isUsable(_ identity: Result<Certificate, Problem>) -> Bool {
        guard case .success(let certificate) = identity else { return false }
        let now = Timestamp.now
        return certificate.notBefore <= now && now <= certificate.notAfter
    }

    var keyExpiries: [Expiry] {
        var expiries: [Expiry] = []
        for found in identities {
            guard let certificate = found.firstToExpire else { continue }
            expiries.append(Expiry(.identity(found.name), of: certificate))
        }
        if let authority { expiries.append(Expiry(.authority, of: authority)) }
        return expiries
    }

    /// What someone on call should see first.
    private var problems: [Problem] {
        var problems: [Problem] = []
        if case .notReady(let reason) = readiness {
            problems.append(Problem("not ready: \(reason)", hint: agentProblem?.hint))
        }
        problems += facts.reloads.notInForce?.problems ?? []
        for found in identities where agentProblem == nil && !Self.isUsable(found.certificate) {
            let cause =
                found.certificate.problem
                ?? Problem("it is outside its dates", hint: "replace it with `pingate identity import`")
            problems.append(
                Problem("the identity \(found.name.quoted) cannot be used: \(cause)", hint: cause.hint))
        }
        problems += facts.upkeep.problems
        if let cause = clusterKeys?.problem {
            problems.append(Problem("the cluster's keys cannot be fetched: \(cause)", hint: cause.hint))
        }
        if journal.waitingViolations > 0 {
            problems.append(
                Problem(
                    "\(journal.waitingViolations) violations are waiting for the journal's disk",
                    hint: "see `journal-failed` in the log"))
        }
        if journal.lostViolations > 0 {
            problems.append(
                Problem(
                    "\(journal.lostViolations) violations could not be stored",
                    hint: "see `journal-lost` in the log"))
        }
        for (sink, counts) in sinks {
            if let cause = counts.problem {
                problems.append(Problem("the \(sink) sink is failing: \(cause)", hint: cause.hint))
            }
        }
        return problems
    }

    var json: JSON {
        let sinks = sinks.map { sink, counts -> JSON in
            [
                "name": sink, "delivered": counts.delivered, "backlog": counts.backlog,
                "dropped": counts.dropped, "error": counts.problem?.description,
            ]
        }
        return [
            "ready": readiness.isReady, "time": Timestamp.now, "started": started,
            "generation": facts.reloads.generation,
            "not_in_force": facts.reloads.notInForce.map { JSON.object($0.fields) },
            "problems": problems.map { ["message": $0.message, "hint": $0.hint] as JSON }, "sinks": sinks,
            "violations_waiting": journal.waitingViolations, "violations_lost": journal.lostViolations,
            "kinds": ViolationKind.allCases,
        ]
    }
}

extension StatusReport.Readiness {
    var isReady: Bool {
        if case .ready = self { true } else { false }
    }

    var response: LocalResponse {
        switch self {
        case .ready(let notes):
            LocalResponse(status: 200, reason: "OK", body: (["ready"] + notes).joined(separator: ", ") + "\n")
        case .notReady(let reason):
            LocalResponse(status: 503, reason: "Service Unavailable", body: reason + "\n")
        }
    }
}
