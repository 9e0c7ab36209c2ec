import CLinux
import FoundationEssentials
import Glibc
import Support

/// A child's end of its socket pair with the supervisor, whose end is a `ChildLink`. Each order is JSON after
/// its length, and can bring descriptors. A child's report is one byte, so the supervisor parses nothing that
/// a process facing the network wrote.
struct ControlLink {
    enum Report: UInt8 {
        /// The oldest unanswered order has been carried out.
        case done = 1
        /// A heartbeat.
        case alive
    }

    /// Where a child finds its end.
    static let inherited = ControlLink(descriptor: 3)

    let descriptor: Int32

    /// Waits for an order. Nil once the supervisor has gone.
    func nextOrder<Message: Decodable>(_: Message.Type) -> (message: Message, descriptors: [Int32])? {
        var length = 0
        var descriptorCount = 0
        var descriptors = [Int32](repeating: -1, count: Int(linux_descriptor_limit))
        var received: Int
        repeat {
            received = linux_receive_descriptors(
                descriptor, &length, MemoryLayout<Int>.size, &descriptors, &descriptorCount)
        } while received < 0 && errno == EINTR
        guard received == MemoryLayout<Int>.size, let body = try? Descriptor(descriptor).read(upTo: length),
            let message = try? JSONDecoder().decode(Message.self, from: Data(body))
        else { return nil }
        return (message, Array(descriptors.prefix(descriptorCount)))
    }

    func reportDone() { try? Descriptor(descriptor).write([Report.done.rawValue]) }

    /// Answers the first order. From then on the supervisor expects a heartbeat.
    func reportStarted(as role: Child.Role) throws(Problem) {
        try startHeartbeat(as: role) {
            // If the socket is full, this heartbeat can be dropped: the supervisor has earlier ones to read.
            _ = send(descriptor, [Report.alive.rawValue], 1, Int32(MSG_DONTWAIT))
        }
        reportDone()
    }
}
