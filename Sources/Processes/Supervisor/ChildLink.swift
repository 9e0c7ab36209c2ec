import CLinux
import FoundationEssentials
import Glibc
import Support

/// The supervisor's end of a `ControlLink`. It waits only as long as it is told to, so a child that hangs
/// cannot hang the supervisor.
final class ChildLink {
    enum Status: Equatable {
        /// The child has carried out every order.
        case idle
        case busy
        /// With how that shows.
        case hung(String)
        case closed
    }

    /// Part of an order, with copies of the descriptors that go with it.
    private struct Unsent {
        var bytes: ArraySlice<UInt8>
        var descriptors: [Int32] = []

        mutating func closeDescriptors() {
            for descriptor in descriptors { close(descriptor) }
            descriptors = []
        }
    }

    /// As long as the proxy waits for a signature.
    private static let silenceLimit = Duration.seconds(10)
    /// Loading a large configuration, or unlocking with a token, takes a while.
    private static let orderLimit = Duration.seconds(60)

    private let socket: Int32
    private var unsent: [Unsent] = []
    private var unansweredOrders = 0
    private var isClosed = false
    /// Nil until the child's first word, since it has no heartbeat while it starts.
    private var silence: Duration?
    private var timeOnOrder = Duration.zero
    private var lastCheck = ContinuousClock.now

    init(owning socket: Descriptor) {
        self.socket = socket.number
        _ = fcntl(socket.number, F_SETFL, O_NONBLOCK)
    }

    deinit {
        for index in unsent.indices { unsent[index].closeDescriptors() }
        close(socket)
    }

    /// Sends an order, or queues what the socket has no room for. The descriptors stay the caller's.
    func send(_ order: some Encodable, attaching descriptors: [Int32] = []) {
        guard let body = try? [UInt8](JSONEncoder().encode(order)) else {
            isClosed = true
            return
        }
        let length = withUnsafeBytes(of: body.count) { [UInt8]($0) }
        unsent.append(
            Unsent(bytes: length[...], descriptors: descriptors.map { fcntl($0, F_DUPFD_CLOEXEC, 3) }))
        unsent.append(Unsent(bytes: body[...]))
        if unansweredOrders == 0 { countTime() }
        unansweredOrders += 1
        transmit()
    }

    /// Sends and receives what it can without waiting.
    func check() -> Status {
        countTime()
        transmit()
        receive()
        if isClosed { return .closed }
        if let silence, silence > Self.silenceLimit {
            return .hung("it gave no sign of life for \(Self.silenceLimit.withUnit)")
        }
        if timeOnOrder > Self.orderLimit {
            return .hung("it did not carry out an order within \(Self.orderLimit.withUnit)")
        }
        return unansweredOrders == 0 ? .idle : .busy
    }

    /// Waits while the child is busy: for `timeout` at most, and for a second once the supervisor has been
    /// told to stop.
    func wait(upTo timeout: Duration? = nil) -> Status {
        var deadline = ContinuousClock.now.advanced(by: timeout ?? Self.orderLimit * 2)
        while true {
            let status = check()
            guard status == .busy, ContinuousClock.now < deadline else { return status }
            if isStopSignalPending() {
                deadline = min(deadline, ContinuousClock.now.advanced(by: .seconds(1)))
            }
            var entry = pollfd(
                fd: socket, events: Int16(unsent.isEmpty ? POLLIN : POLLIN | POLLOUT), revents: 0)
            poll(&entry, 1, 100)
        }
    }

    /// A long gap counts as one second: the supervisor was not running, and the child may not have been either.
    private func countTime() {
        let elapsed = min(.now - lastCheck, .seconds(1))
        lastCheck = .now
        silence = silence.map { $0 + elapsed }
        if unansweredOrders > 0 { timeOnOrder += elapsed }
    }

    private func transmit() {
        while let next = unsent.first {
            let sent = next.bytes.withUnsafeBytes {
                linux_send_descriptors(
                    socket, $0.baseAddress, $0.count, next.descriptors, next.descriptors.count)
            }
            guard sent > 0 else {
                if errno != EAGAIN { isClosed = true }
                return
            }
            unsent[0].closeDescriptors()
            unsent[0].bytes = next.bytes.dropFirst(sent)
            if unsent[0].bytes.isEmpty { unsent.removeFirst() }
        }
    }

    private func receive() {
        var bytes = [UInt8](repeating: 0, count: 1024)
        let count = read(socket, &bytes, bytes.count)
        guard count > 0 else {
            if count == 0 || errno != EAGAIN { isClosed = true }
            return
        }
        silence = .zero
        for byte in bytes[..<count] where byte == ControlLink.Report.done.rawValue {
            unansweredOrders = max(0, unansweredOrders - 1)
            timeOnOrder = .zero
        }
    }
}

/// Whether a SIGTERM or SIGINT is waiting for the supervisor to read it.
func isStopSignalPending() -> Bool {
    var pending = sigset_t()
    sigpending(&pending)
    return sigismember(&pending, SIGTERM) == 1 || sigismember(&pending, SIGINT) == 1
}
