import CLinux
import Confinement
import Glibc
import KeyAgent
import Renewal
import Support

/// One of the supervisor's processes: this same executable, run again in a role.
package final class Child {
    package typealias Role = ConfinementProfile.Role

    /// The first argument of a child's command line. It is not a command for people to type.
    static let childFlag = "--supervised"

    /// Enlarges glibc's per-thread cache, because a handshake frees far more small blocks than it holds by
    /// default.
    private static let allocatorSettings =
        "GLIBC_TUNABLES=glibc.malloc.tcache_count=128:glibc.malloc.mxfast=0"

    static let unsupervised = Problem("only `pingate serve` can start this process")

    let id: pid_t
    let link: ChildLink
    private var waitStatus: Int32?

    init(_ role: Role) throws(Problem) {
        let (ours, theirs) = try Descriptor.socketPair()
        defer { close(theirs.number) }
        let emptyInput = open("/dev/null", O_RDONLY | O_CLOEXEC)
        defer { close(emptyInput) }
        do {
            id = try spawnSelf(
                [Self.childFlag, role.rawValue],
                descriptors: [emptyInput, STDOUT_FILENO, STDERR_FILENO, theirs.number],
                adding: role == .proxy ? [Self.allocatorSettings] : [],
                withholding: Self.withheldVariables(from: role))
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

    /// The database's password may be in libpq's variable, which a process that faces the network must not get.
    private static func withheldVariables(from role: Role) -> [String] {
        role == .fleet ? [] : ["PGPASSWORD"]
    }

    /// Waits up to a second for the child to end, and returns `ending`.
    func awaitEnding() -> String? {
        for _ in 0..<500 where ending == nil { usleep(2000) }
        return ending
    }

    /// How the child ended, such as `status 1` or `signal 9`. Nil while it runs.
    var ending: String? {
        var status: Int32 = 0
        if waitStatus == nil, waitpid(id, &status, WNOHANG) == id { waitStatus = status }
        return waitStatus.map(String.init(waitStatus:))
    }

    /// The role that this process was started in, if a supervisor started it.
    package static func role(in arguments: [String]) -> Role? {
        guard arguments.count == 2, arguments[0] == childFlag else { return nil }
        return Role(rawValue: arguments[1])
    }

    /// What every child does first. The child becomes undumpable, arranges to die with the supervisor, and
    /// ignores the signals that a terminal sends to the whole group, since the supervisor acts on those.
    static func begin(as role: Role) -> ControlLink {
        linux_prctl(PR_SET_DUMPABLE, 0)
        linux_prctl(PR_SET_PDEATHSIG, UInt(SIGKILL))
        linux_name_process("pingate-\(role.rawValue)")
        for number in [SIGHUP, SIGINT, SIGTERM, SIGUSR2, SIGPIPE] { signal(number, SIG_IGN) }
        return .inherited
    }
}
