import CLinux
import Glibc
import Support

/// What an operator can ask of the supervisor with a signal.
enum OperatorSignal: CaseIterable {
    case stop
    case reload
    /// Start a new `serve`, and hand the listeners over to it.
    case upgrade

    init?(number: Int32) {
        switch number {
        case SIGINT, SIGTERM: self = .stop
        case SIGHUP: self = .reload
        case SIGUSR2: self = .upgrade
        default: return nil
        }
    }
}

/// Blocks the supervisor's signals, and reads them one at a time between its other work.
struct SignalQueue {
    private let descriptor: Int32

    /// Call this before any thread exists, so that every thread inherits the blocking.
    init() throws(Problem) {
        var wanted = sigset_t()
        for number in [SIGHUP, SIGINT, SIGTERM, SIGUSR2, SIGCHLD] { sigaddset(&wanted, number) }
        sigprocmask(SIG_BLOCK, &wanted, nil)
        signal(SIGPIPE, SIG_IGN)
        descriptor = signalfd(-1, &wanted, Int32(SFD_CLOEXEC))
        guard descriptor >= 0 else { throw Problem("cannot listen for signals: \(SystemError.last)") }
    }

    /// Whether a SIGTERM or SIGINT is waiting to be read.
    static var isStopPending: Bool {
        var pending = sigset_t()
        sigpending(&pending)
        return sigismember(&pending, SIGTERM) == 1 || sigismember(&pending, SIGINT) == 1
    }

    /// Nil if no signal comes in time. SIGCHLD also gives nil, at once, so that the child is soon restarted.
    func next(waitingUpTo timeout: Duration) -> OperatorSignal? {
        var entry = pollfd(fd: descriptor, events: Int16(POLLIN), revents: 0)
        guard poll(&entry, 1, Int32(timeout.wholeMilliseconds)) > 0 else { return nil }
        var info = signalfd_siginfo()
        guard read(descriptor, &info, MemoryLayout<signalfd_siginfo>.size) > 0 else { return nil }
        return OperatorSignal(number: Int32(info.ssi_signo))
    }
}
