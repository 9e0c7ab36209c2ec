import CLinux
import Confinement
import Glibc
import Support

/// One of the supervisor's processes: this same executable, run again in a role.
package final class Child {
    package typealias Role = ConfinementProfile.Role

    /// The first argument of such a run. It is no command for people to type.
    private static let marker = "--supervised"

    let role: Role
    let id: pid_t
    let link: ControlLink
    let started = ContinuousClock.now

    init(_ role: Role) throws(SystemError) {
        let (ours, theirs) = try ControlLink.pair()
        defer { close(theirs) }
        var (actions, attributes, noSignals) = (posix_spawn_file_actions_t(), posix_spawnattr_t(), sigset_t())
        posix_spawn_file_actions_init(&actions)
        posix_spawnattr_init(&attributes)
        defer { posix_spawn_file_actions_destroy(&actions) }
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
        posix_spawn_file_actions_adddup2(&actions, theirs, ControlLink.inherited.descriptor)
        posix_spawnattr_setsigmask(&attributes, &noSignals)
        posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK))
        let arguments = ["pingate", Self.marker, role.rawValue].map { (word: String) in strdup(word) }
        defer { for argument in arguments { free(argument) } }
        var id: pid_t = 0
        // Not by its path, where an upgrade may have put another version.
        let failure = posix_spawn(&id, "/proc/self/exe", &actions, &attributes, arguments + [nil], environ)
        guard failure == 0 else {
            close(ours)
            throw SystemError(failure)
        }
        (self.role, self.id, link) = (role, id, ControlLink(descriptor: ours))
        link.limitWaits(to: 60)
    }

    deinit {
        close(link.descriptor)
        guard ending == nil else { return }
        kill(id, SIGKILL)
        waitpid(id, nil, 0)
    }

    private var waitStatus: Int32?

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
    static func begin(as role: Role) {
        linux_prctl(PR_SET_PDEATHSIG, UInt(SIGKILL))
        linux_name_process("pingate-\(role.rawValue)")
        for number in [SIGHUP, SIGINT, SIGTERM, SIGPIPE] { signal(number, SIG_IGN) }
    }
}
