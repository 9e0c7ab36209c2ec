import Support

/// Something about this machine that puts keys at risk.
package struct HostFinding: Hashable, Sendable {
    /// The raw values are public: scripts match on them.
    package enum Check: String, CaseIterable, Sendable {
        case tracer
        case injectedLibraries = "injected-libraries"
        case coreDumps = "core-dumps"
        case keyLogging = "tls-key-logging"
        case permissions
        case secretsInConfig = "secrets-in-config"
        case sandbox
    }

    package enum Severity: String, Sendable {
        case warning
        /// With `keychain.refuse_unsafe_host`, the agent does not unlock.
        case unsafe
    }

    package let check: Check
    package let severity: Severity
    /// What is wrong and how to fix it. The text never quotes a secret.
    package let problem: Problem

    init(_ check: Check, _ severity: Severity, _ message: String, at place: SourceLine? = nil, hint: String) {
        self.check = check
        self.severity = severity
        problem = Problem(message, at: place, hint: hint)
    }
}

/// A variable that loads foreign code into a process, or has its TLS secrets written out.
enum RiskyVariable: String, CaseIterable, Codable, Sendable {
    case preload = "LD_PRELOAD"
    case audit = "LD_AUDIT"
    case keyLog = "SSLKEYLOGFILE"

    static var thatAreSet: [RiskyVariable] { allCases.filter { environmentVariable($0.rawValue) != nil } }

    func finding(in process: String) -> HostFinding {
        HostFinding(
            check, .unsafe, "\(process) was started with \(rawValue), which \(effect)",
            hint: "unset \(rawValue)")
    }

    private var check: HostFinding.Check {
        switch self {
        case .preload, .audit: .injectedLibraries
        case .keyLog: .keyLogging
        }
    }

    private var effect: String {
        switch self {
        case .preload, .audit: "loads other code"
        case .keyLog: "makes some TLS libraries write out session keys"
        }
    }
}
