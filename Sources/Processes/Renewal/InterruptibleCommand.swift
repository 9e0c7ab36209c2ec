import Glibc
import Support

/// A `CommandIssuer` for a person at a terminal. The program has a process group of its own, which Ctrl-C does
/// not reach. So the signal is held back until the program has been ended, and then ends this process.
package struct InterruptibleCommand: Issuing {
    private static let interrupts = [SIGINT, SIGTERM]

    private let command: CommandIssuer

    package init(_ words: [String], in folder: FilePath, identity: String, timeout: Duration) {
        command = CommandIssuer(words, in: folder, identity: identity, timeout: timeout) {
            var pending = sigset_t()
            sigpending(&pending)
            return Self.interrupts.contains { sigismember(&pending, $0) == 1 }
        }
    }

    package func certificates(for request: String) throws(Problem) -> [UInt8] {
        var held = sigset_t()
        var previous = sigset_t()
        for number in Self.interrupts { sigaddset(&held, number) }
        pthread_sigmask(SIG_BLOCK, &held, &previous)
        defer { pthread_sigmask(SIG_SETMASK, &previous, nil) }
        return try command.certificates(for: request)
    }
}
