import CLinux
import Confinement
import Glibc
import KeyAgent
import Support

/// One of the supervisor's processes: this same executable, run again in a role.
package final class Child {
    package typealias Role = ConfinementProfile.Role

    /// The first argument of such a run. It is no command for people to type.
    private static let marker = "--supervised"

    /// A handshake frees far more small blocks at once than glibc keeps at hand by default.
    private static let allocatorSettings =
        "GLIBC_TUNABLES=glibc.malloc.tcache_count=128:glibc.malloc.mxfast=0"

    static let unsupervised = Problem("only `pingate serve` can start this process")

    let id: pid_t
    let link: ChildLink
    private var waitStatus: Int32?

    init(_ role: Role) throws(Problem) {
        let (ours, theirs) = try Descriptor.socketPair()
        let nothing = open("/dev/null", O_RDONLY | O_CLOEXEC)
        defer { for descriptor in [theirs.number, nothing] { close(descriptor) } }
        do {
            id = try spawnSelf(
                [Self.marker, role.rawValue],
                descriptors: [nothing, STDOUT_FILENO, STDERR_FILENO, theirs.number],
                adding: role == .proxy ? [Self.allocatorSettings] : [])
        } catch {
            close(ours.number)
            throw Problem("cannot start the \(role.rawValue) process: \(error)")
        }
        link = ChildLink(owning: ours)
    }

    deinit {
        guard ending == nil else { return }
        kill(id, SIGKILL)
        guard awaitEnding() == nil else { return }
        // A process that is waiting for a stalled disk cannot end until the disk answers.
        try? startBackgroundThread(named: "reaper") { [id] in waitpid(id, nil, 0) }
    }

    /// Gives a child that is on its way out a second to end.
    func awaitEnding() -> String? {
        for _ in 0..<500 where ending == nil { usleep(2000) }
        return ending
    }

    /// How it ended; nil while it runs.
    var ending: String? {
        var status: Int32 = 0
        if waitStatus == nil, waitpid(id, &status, WNOHANG) == id { waitStatus = status }
        return waitStatus.map { $0 & 0x7F == 0 ? "status \($0 >> 8)" : "signal \($0 & 0x7F)" }
    }

    /// The role that this process was started in, if a supervisor started it.
    package static func role(in arguments: [String]) -> Role? {
        arguments.count == 2 && arguments[0] == marker ? Role(rawValue: arguments[1]) : nil
    }

    /// What every child does first. Signals sent to the whole group are the supervisor's to act on.
    static func begin(as role: Role) -> ControlLink {
        linux_prctl(PR_SET_DUMPABLE, 0)
        linux_prctl(PR_SET_PDEATHSIG, UInt(SIGKILL))
        linux_name_process("pingate-\(role.rawValue)")
        for number in [SIGHUP, SIGINT, SIGTERM, SIGUSR2, SIGPIPE] { signal(number, SIG_IGN) }
        return .inherited
    }
}
