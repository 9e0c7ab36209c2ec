import CLinux
import FoundationEssentials
import Glibc
import Support

/// The supervisor's end of a `ControlLink`. It waits only as long as it is told to, so a child that hangs
/// cannot hang the supervisor.
final class ChildLink {
    /// Part of an order, with copies of the descriptors that go with it.
    private struct Unsent {
        var bytes: ArraySlice<UInt8>
        var descriptors: [Int32] = []

        mutating func closeDescriptors() {
            for descriptor in descriptors { close(descriptor) }
            descriptors = []
        }
    }

    private let socket: Int32
    private var unsent: [Unsent] = []
    private var isClosed = false
    private var health = ChildHealth(at: .now)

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
        let copies = descriptors.map { fcntl($0, F_DUPFD_CLOEXEC, 3) }
        unsent.append(Unsent(bytes: length[...], descriptors: copies))
        unsent.append(Unsent(bytes: body[...]))
        health.noteOrder(at: .now)
        transmit()
    }

    /// Sends and receives what it can without waiting.
    func check() -> ChildStatus {
        health.countTime(upTo: .now)
        transmit()
        receive()
        return isClosed ? .closed : health.status
    }

    /// Waits while the child is busy, for `timeout` at most. A stop signal cuts the wait to one more second.
    func wait(upTo timeout: Duration? = nil) -> ChildStatus {
        var deadline = ContinuousClock.now.advanced(by: timeout ?? ChildHealth.orderLimit * 2)
        while true {
            let status = check()
            guard status == .busy, ContinuousClock.now < deadline else { return status }
            if SignalQueue.isStopPending {
                deadline = min(deadline, ContinuousClock.now.advanced(by: .seconds(1)))
            }
            var entry = pollfd(
                fd: socket, events: Int16(unsent.isEmpty ? POLLIN : POLLIN | POLLOUT), revents: 0)
            poll(&entry, 1, 100)
        }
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
        // Any byte is a sign of life.
        for byte in bytes[..<count] { health.note(ControlLink.Report(rawValue: byte) ?? .alive) }
    }
}
