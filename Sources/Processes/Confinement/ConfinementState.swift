import FoundationEssentials
import Glibc
import Support

package enum Safeguard: String, CaseIterable, Codable, CodingKeyRepresentable, Sendable {
    /// No process of the same user can attach to it or read its memory.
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
    /// Why each safeguard that is not wholly in force is not.
    package internal(set) var gaps: [Safeguard: String] = [:]
    /// Nil where the kernel has no Landlock.
    package let landlockVersion: Int?
    /// The variables that it was started with, of those that load code or log keys. Nobody can read them
    /// from outside once it is undumpable.
    let riskyVariables: [RiskyVariable]
    /// Tells the process from a later one with the same id.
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

    /// Opened before confinement, since the folder is out of reach afterwards.
    static func openReport(of role: ConfinementProfile.Role, in state: FilePath) -> Descriptor? {
        let file = reportFile(of: role, in: state)
        try? file.folder.createFolder(permissions: 0o700)
        let descriptor = open(file.text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0o600)
        return descriptor >= 0 ? Descriptor(descriptor) : nil
    }

    /// Closed at once, so that the process cannot change its story later.
    func write(closing report: Descriptor) {
        try? report.write(Array(JSONEncoder().encode(self)))
        close(report.number)
    }

    private static func reportFile(of role: ConfinementProfile.Role, in state: FilePath) -> FilePath {
        state.resolving("\(role.rawValue).sandbox.json")
    }
}
