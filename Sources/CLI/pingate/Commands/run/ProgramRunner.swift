import Glibc
import Support

/// Runs one program in the foreground, passes signals on to it, and reports how it ended.
struct ProgramRunner {
    enum Ending {
        case exited(Int32)
        case killed(by: Int32)

        /// Ends this process in the same way. A shell stops its script only if Ctrl-C killed the child.
        func imitate() -> Never {
            switch self {
            // `exit` would tear OpenSSL down under a sidecar's thread.
            case .exited(let status): _exit(status)
            case .killed(let number):
                var noCore = rlimit()
                var only = sigset_t()
                setrlimit(__rlimit_resource_t(RLIMIT_CORE.rawValue), &noCore)
                signal(number, SIG_DFL)
                sigaddset(&only, number)
                sigprocmask(SIG_UNBLOCK, &only, nil)
                raise(number)
                exit(128 + number)
            }
        }
    }

    private var held = sigset_t()
    private var inheritedMask = sigset_t()

    /// Holds back signals until the program is there to take them.
    init() {
        sigfillset(&held)
        // Job control must stop this process too, or the shell would never get the terminal back.
        for number in [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT] { sigdelset(&held, number) }
        sigprocmask(SIG_BLOCK, &held, &inheritedMask)
        // If SIGCHLD were ignored, the kernel would discard the program's status.
        signal(SIGCHLD, SIG_DFL)
    }

    func run(_ command: [String]) -> Ending {
        do { return wait(for: try start(command)) } catch {
            Terminal.error(
                "cannot run \(command[0].quoted): \(error)",
                hint: "check its spelling, the PATH, and that it is executable")
            // These are the statuses that a shell gives.
            return .exited(error.code == ENOENT ? 127 : 126)
        }
    }

    private func start(_ command: [String]) throws(SystemError) -> pid_t {
        var attributes = posix_spawnattr_t()
        var mask = inheritedMask
        var id = pid_t(0)
        posix_spawnattr_init(&attributes)
        posix_spawnattr_setsigmask(&attributes, &mask)
        posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK))
        // The program's arguments are taken from the end of the raw ones, since Strings lose what is not UTF-8.
        let words = CommandLine.unsafeArgv + (Int(CommandLine.argc) - command.count)
        guard let program = words.pointee else { throw SystemError(ENOENT) }
        let failure = posix_spawnp(&id, program, nil, &attributes, words, environ)
        guard failure == 0 else { throw SystemError(failure) }
        return id
    }

    private func wait(for program: pid_t) -> Ending {
        var signals = held
        var status = Int32(0)
        while true {
            var details = siginfo_t()
            let number = sigwaitinfo(&signals, &details)
            guard number == SIGCHLD else {
                // What the terminal sends has reached the program already, except a hang-up, which only the
                // leader of a session gets.
                let isFromProcess = details.si_code <= 0
                if number > 0, isFromProcess || (number == SIGHUP && getsid(0) == getpid()) {
                    kill(program, number)
                }
                continue
            }
            // As a container's first process, this one also inherits orphans.
            while case let ended = waitpid(-1, &status, WNOHANG), ended > 0 {
                guard ended == program else { continue }
                // Swift cannot import the macros WTERMSIG and WEXITSTATUS.
                let fatalSignal = status & 0x7F
                let exitStatus = (status >> 8) & 0xFF
                return fatalSignal == 0 ? .exited(exitStatus) : .killed(by: fatalSignal)
            }
        }
    }
}
