import CLinux
import Glibc
import Keychain
import Support

/// Runs a program to its end, within a time and a size of output. The messages of its errors are worded to
/// follow the program's name.
package struct ProgramRun {
    package struct Outcome {
        package let output: [UInt8]
        /// How the program ended, with the end of its standard error. Nil if it succeeded.
        package let failure: String?
    }

    private static let outputLimit = RenewalAnswer.sizeLimit
    private static let errorsKept = 400

    private let program: String
    private let command: [String]
    private let timeout: Duration
    private let isCancelled: () -> Bool
    var variables: [String] = []
    /// The program's descriptors from 3 on.
    package var moreDescriptors: [Int32] = []

    package init(
        _ program: String, as command: [String], timeout: Duration, isCancelled: @escaping () -> Bool
    ) {
        self.program = program
        self.command = command
        self.timeout = timeout
        self.isCancelled = isCancelled
    }

    package func run(input: [UInt8]) throws(Problem) -> Outcome {
        let streams = try Streams(input: input)
        let process: pid_t
        do {
            process = try spawn(
                program, as: command, descriptors: streams.programsEnds + moreDescriptors, adding: variables,
                isDetached: true)
        } catch {
            throw Problem("could not be started: \(error)")
        }
        let deadline = ContinuousClock.now + timeout
        var status: Int32 = 0
        while waitpid(process, &status, WNOHANG) == 0 {
            streams.exchange(waitingMilliseconds: 20)
            guard let reason = reasonToStop(streams, deadline: deadline) else { continue }
            // The whole group goes, since a script's children would outlive it.
            kill(-process, SIGKILL)
            waitpid(process, nil, 0)
            throw reason
        }
        streams.exchange(waitingMilliseconds: 0)
        guard streams.output.count <= Self.outputLimit else { throw Self.tooMuchOutput }
        return Outcome(output: streams.output, failure: Self.failure(status, errors: streams.errors))
    }

    private func reasonToStop(_ streams: Streams, deadline: ContinuousClock.Instant) -> Problem? {
        if streams.output.count > Self.outputLimit { return Self.tooMuchOutput }
        if isCancelled() { return Problem("was ended, because pingate was told to stop") }
        guard deadline <= .now else { return nil }
        return Problem(
            "gave no answer within \(timeout.withUnit)",
            hint: "if it needs longer, raise `timeout` under `renew`")
    }

    private static let tooMuchOutput = Problem(
        "wrote over \(outputLimit) bytes", hint: "it must write only the certificate and its issuers")

    private static func failure(_ status: Int32, errors: [UInt8]) -> String? {
        guard status != 0 else { return nil }
        let said = String(decoding: errors, as: UTF8.self).split(whereSeparator: \.isNewline).joined(
            separator: " ")
        return "ended with \(String(waitStatus: status))" + (said.isEmpty ? "" : ": \(said.printable)")
    }

    /// The pipes of the program's standard streams. Both ends of each stay open here, so that a program that
    /// reads nothing raises no SIGPIPE, and the run ends with the program even if a child of its lingers.
    private final class Streams {
        private(set) var output: [UInt8] = []
        /// Only the latest bytes.
        private(set) var errors: [UInt8] = []
        private(set) var programsEnds: [Int32] = []
        /// For standard input, output and error. The first is -1 once all of the input has been written.
        private var ownEnds: [Int32] = []
        private var unsent: ArraySlice<UInt8>

        init(input: [UInt8]) throws(Problem) {
            unsent = input[...]
            for programsSide in [0, 1, 1] {
                var ends: [Int32] = [-1, -1]
                guard linux_pipe(&ends, 1 << 16) == 0 else {
                    throw Problem("could not be started: \(SystemError.last)")
                }
                // Programs expect their streams to block.
                _ = fcntl(ends[programsSide], F_SETFL, 0)
                programsEnds.append(ends[programsSide])
                ownEnds.append(ends[1 - programsSide])
            }
        }

        deinit { for end in programsEnds + ownEnds where end >= 0 { close(end) } }

        func exchange(waitingMilliseconds wait: Int32) {
            var entries = zip(ownEnds, [POLLOUT, POLLIN, POLLIN]).map {
                pollfd(fd: $0, events: Int16($1), revents: 0)
            }
            poll(&entries, 3, wait)
            sendInput()
            output += receive(from: ownEnds[1])
            errors = (errors + receive(from: ownEnds[2])).suffix(ProgramRun.errorsKept)
        }

        private func sendInput() {
            let end = ownEnds[0]
            guard end >= 0 else { return }
            let sent = unsent.withUnsafeBytes { write(end, $0.baseAddress, $0.count) }
            unsent = unsent.dropFirst(max(0, sent))
            guard unsent.isEmpty else { return }
            close(end)
            ownEnds[0] = -1
        }

        /// One read empties a pipe of the usual size.
        private func receive(from end: Int32) -> ArraySlice<UInt8> {
            var block = [UInt8](repeating: 0, count: 1 << 16)
            let count = read(end, &block, block.count)
            return block.prefix(max(0, count))
        }
    }
}

extension String {
    /// How a process ended, such as `status 1` or `signal 9`.
    package init(waitStatus: Int32) {
        // WTERMSIG and WEXITSTATUS are macros, which Swift does not import.
        let signal = waitStatus & 0x7F
        self = signal == 0 ? "status \(waitStatus >> 8)" : "signal \(signal)"
    }
}
