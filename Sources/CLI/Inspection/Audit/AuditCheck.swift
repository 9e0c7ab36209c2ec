import Support

/// One question about a deployment, under one MASVS control, and its answer.
struct AuditCheck {
    enum Control: String {
        case storage1 = "STORAGE-1"
        case storage2 = "STORAGE-2"
        case crypto1 = "CRYPTO-1"
        case crypto2 = "CRYPTO-2"
        case auth1 = "AUTH-1"
        case auth2 = "AUTH-2"
        case auth3 = "AUTH-3"
        case network1 = "NETWORK-1"
        case network2 = "NETWORK-2"
        case resilience1 = "RESILIENCE-1"
        case resilience2 = "RESILIENCE-2"
        case resilience3 = "RESILIENCE-3"
        case resilience4 = "RESILIENCE-4"

        var name: String { "MASVS-" + rawValue }
    }

    enum Severity: String { case high, medium, low }

    enum Status: String {
        case pass, fail
        case notApplicable = "not-applicable"
    }

    struct Outcome {
        let status: Status
        /// Never empty. A failure's hints are its fixes.
        let evidence: [Problem]

        /// A failure if there is any flaw; otherwise a pass on these grounds.
        static func flaws(_ flaws: [Problem], otherwise grounds: String) -> Outcome {
            if flaws.isEmpty { return Outcome(status: .pass, evidence: [Problem(grounds)]) }
            return Outcome(status: .fail, evidence: flaws)
        }

        static func notApplicable(_ reason: String) -> Outcome {
            Outcome(status: .notApplicable, evidence: [Problem(reason)])
        }
    }

    let control: Control
    /// Scripts and dashboards match on the id, so it must not change.
    let id: String
    let severity: Severity
    let title: String
    let outcome: Outcome

    /// If `examine` throws, the check fails.
    init(
        _ control: Control, _ id: String, _ severity: Severity, _ title: String, examine: () throws -> Outcome
    ) {
        self.control = control
        self.id = id
        self.severity = severity
        self.title = title
        do {
            outcome = try examine()
        } catch {
            let cause = error as? Problem ?? Problem("\(error)")
            let hint = cause.hint ?? "run the audit as the gateway's user, while it serves"
            outcome = Outcome(
                status: .fail, evidence: [Problem("this could not be examined: \(cause)", hint: hint)])
        }
    }

    var fixes: [String] { outcome.evidence.compactMap(\.hint).distinct }
}
