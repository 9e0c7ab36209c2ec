import CLinux
import Glibc

private final class ThreadWork {
    let name: String
    let body: () -> Void

    init(name: String, body: @escaping () -> Void) {
        self.name = name
        self.body = body
    }
}

/// Runs `body` on a new thread that takes no signals, so that it neither steals one that the process is
/// waiting for nor dies of SIGPIPE.
package func startBackgroundThread(named name: String, _ body: sending @escaping () -> Void) throws(Problem) {
    let work = Unmanaged.passRetained(ThreadWork(name: name, body: body))
    // A new thread inherits its creator's signal mask, so block every signal while it is made.
    var all = sigset_t()
    var previous = sigset_t()
    sigfillset(&all)
    pthread_sigmask(SIG_SETMASK, &all, &previous)
    defer { pthread_sigmask(SIG_SETMASK, &previous, nil) }
    var thread = pthread_t()
    let status = pthread_create(
        &thread, nil,
        { argument in
            guard let argument else { return nil }
            let work = Unmanaged<ThreadWork>.fromOpaque(argument).takeRetainedValue()
            _ = work.name.withCString { linux_prctl(PR_SET_NAME, UInt(bitPattern: $0)) }
            work.body()
            return nil
        }, work.toOpaque())
    guard status == 0 else {
        work.release()
        throw Problem(
            "cannot start the \(name) thread: \(SystemError(status))", hint: "raise the limit on tasks")
    }
    pthread_detach(thread)
}
