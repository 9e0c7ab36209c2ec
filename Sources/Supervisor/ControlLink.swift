import CLinux
import FoundationEssentials
import Glibc
import Support

/// One end of the socket pair between the supervisor and a child. Each order is JSON after its length,
/// and can bring descriptors. The child's answer is one byte, so the supervisor parses nothing that a
/// process facing the network wrote.
struct ControlLink {
    /// Where a child finds its end.
    static let inherited = ControlLink(descriptor: 3)

    let descriptor: Int32

    /// Sends an order, and says whether the child carried it out.
    func order(_ message: some Encodable, attaching descriptors: [Int32] = []) -> Bool {
        guard let body = try? [UInt8](JSONEncoder().encode(message)) else { return false }
        var length = body.count
        let size = MemoryLayout<Int>.size
        guard linux_send_descriptors(descriptor, &length, size, descriptors, descriptors.count) == size,
            (try? Descriptor(descriptor).write(body)) != nil
        else { return false }
        return (try? Descriptor(descriptor).read(upTo: 1)) == [1]
    }

    /// Nil once the supervisor has gone.
    func nextOrder<Message: Decodable>(_: Message.Type) -> (message: Message, descriptors: [Int32])? {
        var (length, count) = (0, 0)
        var descriptors = [Int32](repeating: -1, count: Int(linux_descriptor_limit))
        var received: Int
        repeat {
            received = linux_receive_descriptors(
                descriptor, &length, MemoryLayout<Int>.size, &descriptors, &count)
        } while received < 0 && errno == EINTR
        guard received == MemoryLayout<Int>.size, let body = try? Descriptor(descriptor).read(upTo: length),
            let message = try? JSONDecoder().decode(Message.self, from: Data(body))
        else { return nil }
        return (message, Array(descriptors.prefix(count)))
    }

    func answer(done: Bool) { try? Descriptor(descriptor).write([done ? 1 : 0]) }

    /// So that a child that hangs cannot hang the supervisor.
    func limitWaits(to seconds: Int) {
        var limit = timeval(tv_sec: seconds, tv_usec: 0)
        for option in [SO_SNDTIMEO, SO_RCVTIMEO] {
            setsockopt(descriptor, SOL_SOCKET, option, &limit, socklen_t(MemoryLayout<timeval>.size))
        }
    }
}
