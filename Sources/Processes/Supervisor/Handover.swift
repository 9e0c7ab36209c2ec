import Addresses
import EventLoop
import Glibc
import Support

/// How one `serve` gives its listening sockets to the next. The two may be different releases, so this
/// protocol never changes.
private enum Handover {
    /// The environment variable that says how many listening sockets follow descriptor `link`.
    static let variable = "PINGATE_HANDOVER"
    /// The successor's descriptor of a socket to its predecessor.
    static let link: Int32 = 3
    /// What the successor writes on `link` once it is serving.
    static let serving: [UInt8] = [1]
}

extension Supervisor {
    fileprivate static let containerVariable = "PINGATE_FIRST_PROCESS"

    /// Tells the `serve` that this process starts not to hand over, since its container ends when it does.
    package static func forbidHandover() { setenv(containerVariable, "1", 1) }
}

/// A new `serve`, started from whatever binary is now at this one's path. If the successor fails to start,
/// this process goes on serving.
final class Successor {
    enum Progress { case starting, serving, failed }

    let id: pid_t
    private let link: Descriptor
    private let deadline = ContinuousClock.now + .seconds(120)

    init(giving sockets: [Socket]) throws(Problem) {
        guard environmentVariable(Supervisor.containerVariable) == nil else {
            throw Problem(
                "the container would end with this process, so it goes on serving",
                hint: "replace the container instead")
        }
        let (ours, theirs) = try Descriptor.socketPair()
        // The copies are numbered above every descriptor that the successor gets, so that moving one into
        // place cannot overwrite another.
        let given = ([theirs.number] + sockets.map(\.descriptor)).map {
            fcntl($0, F_DUPFD_CLOEXEC, Handover.link + 1 + Int32(sockets.count))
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
        link = ours
    }

    deinit { close(link.number) }

    /// Kills a successor that has failed, or is too late.
    func progress() -> Progress {
        var entry = pollfd(fd: link.number, events: Int16(POLLIN), revents: 0)
        let isReadable = poll(&entry, 1, 0) > 0
        guard isReadable || deadline <= .now else { return .starting }
        if isReadable, (try? link.read(upTo: 1)) == Handover.serving { return .serving }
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

    /// Nil if this process was not started by a hand-over.
    init?() {
        guard let count = environmentVariable(Handover.variable).flatMap({ UInt16(digits: $0) }) else {
            return nil
        }
        unsetenv(Handover.variable)
        let descriptors = Handover.link...Handover.link + Int32(count)
        for descriptor in descriptors { _ = fcntl(descriptor, F_SETFD, FD_CLOEXEC) }
        sockets = descriptors.dropFirst().map(Socket.init)
    }

    mutating func takeSocket(at address: SocketAddress) -> Socket? {
        guard let index = sockets.firstIndex(where: { $0.localAddress == address }) else { return nil }
        return sockets.remove(at: index)
    }

    /// Tells the predecessor to drain, and closes the inherited sockets that the configuration no longer has.
    func tellToDrain() {
        try? Descriptor(Handover.link).write(Handover.serving)
        close(Handover.link)
        for socket in sockets { socket.close() }
    }
}
