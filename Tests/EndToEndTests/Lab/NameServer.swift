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
    private let ignoresIPv6 = Atomic(false)
    private let lifetimeBehindAlias = Guarded<UInt8?>(nil)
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

    /// Leaves every AAAA question unanswered, as some firewalls do.
    func ignoreIPv6Questions() { ignoresIPv6.store(true, ordering: .relaxed) }

    /// Answers with a CNAME whose TTL is zero, and then addresses that last this many seconds.
    func answerThroughAlias(withAddressLifetime seconds: UInt8) {
        lifetimeBehindAlias.withLock { $0 = seconds }
    }

    /// The name in each question so far.
    var questions: [String] { asked.withLock { $0 } }

    func stop() {
        isStopped.store(true, ordering: .relaxed)
        shutdown(socket.descriptor, Int32(SHUT_RD))
    }

    private func answerOne() {
        var query = [UInt8](repeating: 0, count: 1500)
        var peer = sockaddr()
        var length = socklen_t(MemoryLayout<sockaddr>.size)
        let count = recvfrom(socket.descriptor, &query, query.count, 0, &peer, &length)
        guard count > 12, !isSilent.load(ordering: .relaxed), let reply = reply(to: Array(query[..<count]))
        else { return }
        sendto(socket.descriptor, reply, reply.count, 0, &peer, length)
    }

    private func reply(to query: [UInt8]) -> [UInt8]? {
        var labels = [String]()
        var rest = query[12...]
        while let length = rest.popFirst(), length > 0 {
            labels.append(String(decoding: rest.prefix(Int(length)), as: UTF8.self))
            rest = rest.dropFirst(Int(length))
        }
        guard rest.count >= 4 else { return nil }
        let name = labels.joined(separator: ".").lowercased()
        let type = rest[rest.startIndex + 1]
        asked.withLock { $0.append(name) }
        if type == 28, ignoresIPv6.load(ordering: .relaxed) { return nil }
        let known = zone.withLock { $0[name] }
        let answers = (known ?? []).filter { type == ($0.isV4 ? 1 : 28) }
        var reply = Array(query[..<2]) + [0x85, known == nil ? 0x83 : 0x80]
        let aliasedLifetime = answers.isEmpty ? nil : lifetimeBehindAlias.withLock { $0 }
        reply += [0, 1, 0, UInt8(answers.count + (aliasedLifetime == nil ? 0 : 1)), 0, 0, 0, 0]
        reply += query[12..<rest.startIndex + 4]
        var owner: [UInt8] = [0xC0, 12]
        if aliasedLifetime != nil {
            let target: [UInt8] = [4] + Array("real".utf8) + owner
            reply += owner + [0, 5, 0, 1, 0, 0, 0, 0, 0, UInt8(target.count)]
            reply += target
            owner = target
        }
        for ip in answers {
            reply += owner + [0, type, 0, 1, 0, 0, 0, aliasedLifetime ?? 0, 0, UInt8(ip.bytes.count)]
            reply += ip.bytes
        }
        return reply
    }
}
