import FoundationEssentials
import Glibc
import Support

/// One of the protections that `confine` applies.
package enum Safeguard: String, CaseIterable, Codable, CodingKeyRepresentable, Sendable {
    /// No process of the same user can attach to this process or read its memory.
    case undumpable
    case noCoreDumps = "no_core_dumps"
    case noNewPrivileges = "no_new_privileges"
    case capabilities
    case landlock
    case seccomp
}

/// What is in force in one confined process.
package struct ConfinementState: Codable, Sendable, JSONRepresentable {
    package let role: ConfinementProfile.Role
    package let processID: Int32
    /// The safeguards that are not wholly in force, each with the reason.
    package internal(set) var gaps: [Safeguard: String] = [:]
    /// Nil where the kernel has no Landlock.
    package let landlockVersion: Int?
    /// The risky variables in the process's environment. The process reports them itself, because nobody
    /// else can read the environment of an undumpable process.
    let riskyVariables: [RiskyVariable]
    /// When the process started, which tells it from a later process with the same id.
    private let birth: String?
    private let format: Int

    init(ofThisProcessAs role: ConfinementProfile.Role) {
        self.role = role
        processID = getpid()
        landlockVersion = try? Landlock().version
        riskyVariables = RiskyVariable.thatAreSet
        birth = ProcessStatus.birth(of: "self")
        format = 1
    }

    /// What the process in that role reported when it started, if it is still running.
    package static func ofRunning(_ role: ConfinementProfile.Role, in state: FilePath) throws(Problem)
        -> Self?
    {
        let file = reportFile(of: role, in: state)
        guard access(file.text, F_OK) == 0 || errno != ENOENT else { return nil }
        let bytes = try file.read(limit: 1 << 16)
        if bytes.isEmpty { return nil }
        guard let report = try? JSONDecoder().decode(Self.self, from: Data(bytes)), report.format == 1 else {
            throw Problem(
                "\(file) is damaged, or from a newer pingate", hint: "restart the gateway, or upgrade pingate"
            )
        }
        let birth = ProcessStatus.birth(of: String(report.processID))
        return birth != nil && birth == report.birth ? report : nil
    }

    package var json: JSON {
        let inForce = Safeguard.allCases.map { ($0.rawValue, (gaps[$0] == nil).json) }
        let reasons = Safeguard.allCases.compactMap { name in gaps[name].map { (name.rawValue, $0.json) } }
        return .object(
            [("process", role.rawValue.json), ("pid", Int(processID).json)] + inForce
                + [("landlock_abi", landlockVersion.json), ("gaps", .object(reasons))])
    }

    /// Opens the file for the report. Call this before confinement, which puts the folder out of reach.
    static func openReport(of role: ConfinementProfile.Role, in state: FilePath) -> Descriptor? {
        let file = reportFile(of: role, in: state)
        try? file.folder.createFolder(permissions: 0o700)
        let descriptor = open(file.text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0o600)
        return descriptor >= 0 ? Descriptor(descriptor) : nil
    }

    /// Writes the report and closes the file, so that the confined process cannot alter the report later.
    func write(closing report: Descriptor) {
        try? report.write(Array(JSONEncoder().encode(self)))
        close(report.number)
    }

    private static func reportFile(of role: ConfinementProfile.Role, in state: FilePath) -> FilePath {
        state.resolving("\(role.rawValue).sandbox.json")
    }
}
