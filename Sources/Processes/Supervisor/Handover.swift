import Addresses
import EventLoop
import Glibc
import Support

/// How one `serve` gives its listening sockets to the next. The two may be different releases, so this
/// never changes: the variable says how many sockets follow descriptor 3, on which the successor writes
/// one byte once it serves.
private enum Handover {
    static let variable = "PINGATE_HANDOVER"
    static let signal: Int32 = 3
}

/// A new `serve`, from whatever binary now has this one's name. If it fails, nothing has changed.
final class Successor {
    enum Progress { case starting, serving, failed }

    let id: pid_t
    private let signal: Descriptor
    private let deadline = ContinuousClock.now + .seconds(120)

    init(giving sockets: [Socket]) throws(Problem) {
        let (ours, theirs) = try Descriptor.socketPair()
        // Copies above every number that they are to get, so that placing one does not overwrite another.
        let given = ([theirs.number] + sockets.map(\.descriptor)).map {
            fcntl($0, F_DUPFD_CLOEXEC, Handover.signal + 1 + Int32(sockets.count))
        }
        defer { for descriptor in given + [theirs.number] { close(descriptor) } }
        do {
            id = try spawn(
                CommandLine.arguments[0], as: CommandLine.arguments, descriptors: [0, 1, 2] + given,
                adding: ["\(Handover.variable)=\(sockets.count)"])
        } catch {
            close(ours.number)
            throw Problem("cannot start \(CommandLine.arguments[0].quoted): \(error)")
        }
        signal = ours
    }

    deinit { close(signal.number) }

    func progress() -> Progress {
        var entry = pollfd(fd: signal.number, events: Int16(POLLIN), revents: 0)
        let hasSpoken = poll(&entry, 1, 0) > 0
        guard hasSpoken || deadline <= .now else { return .starting }
        if hasSpoken, (try? signal.read(upTo: 1)) == [1] { return .serving }
        end()
        return .failed
    }

    func end() {
        kill(id, SIGKILL)
        waitpid(id, nil, 0)
    }
}

/// The `serve` that started this one.
struct Predecessor {
    private var sockets: [Socket]

    init?() {
        guard let count = environmentVariable(Handover.variable).flatMap({ UInt16(digits: $0) }) else {
            return nil
        }
        unsetenv(Handover.variable)
        let descriptors = Handover.signal...Handover.signal + Int32(count)
        for descriptor in descriptors { _ = fcntl(descriptor, F_SETFD, FD_CLOEXEC) }
        sockets = descriptors.dropFirst().map(Socket.init)
    }

    mutating func takeSocket(at address: SocketAddress) -> Socket? {
        sockets.firstIndex { $0.localAddress == address }.map { sockets.remove(at: $0) }
    }

    /// Tells it to drain, and closes the sockets that the configuration no longer has.
    func relieve() {
        try? Descriptor(Handover.signal).write([1])
        close(Handover.signal)
        for socket in sockets { socket.close() }
    }
}
