import Addresses
import Foundation
import Support
import Synchronization

/// The only DNS server that a lab's gateway knows. A name that the test has not set does not exist.
final class NameServer: Sendable {
    let port: UInt16
    private let socket: LabSocket
    private let zone = Guarded<[String: [IPAddress]]>([:])
    private let asked = Guarded<[String]>([])
    private let isSilent = Atomic(false)
    private let isStopped = Atomic(false)

    init() throws {
        socket = try LabSocket(SOCK_DGRAM, for: Lab.loopback("127.0.0.1"))
        port = try socket.bindAnyPort(on: Lab.loopback("127.0.0.1"))
        Thread.detachNewThread { while !self.isStopped.load(ordering: .relaxed) { self.answerOne() } }
    }

    /// Gives `name` these loopback addresses, in this order, with a TTL of zero.
    func point(_ name: String, at addresses: String...) throws {
        let parsed = try addresses.map(Lab.loopback)
        zone.withLock { $0[name] = parsed }
    }

    func setSilent(_ isSilent: Bool) { self.isSilent.store(isSilent, ordering: .relaxed) }

    /// The name in each question so far.
    var questions: [String] { asked.withLock { $0 } }

    func stop() {
        isStopped.store(true, ordering: .relaxed)
        shutdown(socket.descriptor, Int32(SHUT_RD))
    }

    private func answerOne() {
        var (query, peer) = ([UInt8](repeating: 0, count: 1500), sockaddr())
        var length = socklen_t(MemoryLayout<sockaddr>.size)
        let count = recvfrom(socket.descriptor, &query, query.count, 0, &peer, &length)
        guard count > 12, !isSilent.load(ordering: .relaxed), let reply = reply(to: Array(query[..<count]))
        else { return }
        sendto(socket.descriptor, reply, reply.count, 0, &peer, length)
    }

    private func reply(to query: [UInt8]) -> [UInt8]? {
        var (labels, rest) = ([String](), query[12...])
        while let length = rest.popFirst(), length > 0 {
            labels.append(String(decoding: rest.prefix(Int(length)), as: UTF8.self))
            rest = rest.dropFirst(Int(length))
        }
        guard rest.count >= 4 else { return nil }
        let (name, type) = (labels.joined(separator: ".").lowercased(), rest[rest.startIndex + 1])
        asked.withLock { $0.append(name) }
        let known = zone.withLock { $0[name] }
        let answers = (known ?? []).filter { type == ($0.isV4 ? 1 : 28) }
        var reply = Array(query[..<2]) + [0x85, known == nil ? 0x83 : 0x80]
        reply += [0, 1, 0, UInt8(answers.count), 0, 0, 0, 0]
        reply += query[12..<rest.startIndex + 4]
        for ip in answers {
            reply += [0xC0, 12, 0, type, 0, 1, 0, 0, 0, 0, 0, UInt8(ip.bytes.count)] + ip.bytes
        }
        return reply
    }
}
