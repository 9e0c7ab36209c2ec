import Confinement
import Installation
import Journal
import Policy
import Support

extension Deployment {
    var resilienceChecks: [AuditCheck] {
        [
            AuditCheck(.resilience1, "sandbox", .medium, "The kernel confines the proxy and the key agent") {
                let running = sandbox.running.map { "the \($0.role.rawValue)" }
                let grounds =
                    running.isEmpty
                    ? "the kernel has Landlock and seccomp; no gateway is running"
                    : "every safeguard is in force in \(running.joined(separator: " and "))"
                return .flaws(findings(of: .sandbox), otherwise: grounds)
            },
            AuditCheck(.resilience2, "journal-intact", .high, "No violation has been edited or removed") {
                guard let verdict = try configuration.verifyJournal() else {
                    return .notApplicable("there is no journal yet")
                }
                return .flaws(
                    verdict.flaws.map {
                        Problem(
                            $0.detail,
                            hint: "keep a copy of the journal, and compare it with what a sink received")
                    },
                    otherwise: "the seals of \(verdict.records.counting("record")) hold")
            },
            AuditCheck(.resilience2, "no-injected-code", .high, "No foreign library is loaded") {
                .flaws(
                    findings(of: .injectedLibraries),
                    otherwise: "LD_PRELOAD, LD_AUDIT and /etc/ld.so.preload name none")
            },
            AuditCheck(.resilience3, "obfuscation", .low, "The program resists static analysis") {
                .notApplicable("the program holds no secret, and its source is public")
            },
            AuditCheck(.resilience4, "no-debugger", .high, "No debugger or tracer is attached") {
                .flaws(findings(of: .tracer), otherwise: "the kernel shows none")
            },
        ]
    }
}
