import Addresses
import EventLoop
import Support

package struct ResolutionFailure: Error, Sendable {
    package let reason: String
    package let timedOut: Bool
}

/// Names to addresses for one loop: cached for their TTL, with one query at a time for each name.
package final class Resolver {
    private final class Entry {
        var answer: Result<[IPAddress], ResolutionFailure>?
        var expires = Moment.never
        let answered = Signal()
    }

    private static let lifetimes: ClosedRange<Duration> = .seconds(1) ... .minutes(5)

    private let loop: EventLoop
    private let servers: [SocketAddress]
    private let hosts: HostsFile?
    private let cacheLimit: Int
    private var client: AresClient?
    private var entries: [HostName: Entry] = [:]

    /// No `servers` means the system's. `hosts` stands in for the system's hosts file.
    package init(on loop: EventLoop, servers: [SocketAddress], hosts: HostsFile?, cacheLimit: Int) {
        self.cacheLimit = cacheLimit
        self.loop = loop
        self.servers = servers
        self.hosts = hosts
    }

    package func addresses(of host: HostName) async throws(ResolutionFailure) -> [IPAddress] {
        if let known = host.address.map({ [$0] }) ?? hosts?[host] { return known }
        let entry =
            if let cached = entries[host], loop.now < cached.expires { cached } else { try query(host) }
        while true {
            if let answer = entry.answer { return try answer.get() }
            await entry.answered.wait()
        }
    }

    private func query(_ host: HostName) throws(ResolutionFailure) -> Entry {
        if client == nil { client = try AresClient(on: loop, servers: servers, readsHostsFile: hosts == nil) }
        if entries.count >= cacheLimit { entries.removeAll() }
        let entry = Entry()
        entries[host] = entry
        client?.look(up: host) { [loop] result in
            let lifetime = (try? result.get().lifetime) ?? .zero
            entry.expires =
                loop.now + min(max(lifetime, Self.lifetimes.lowerBound), Self.lifetimes.upperBound)
            entry.answer = result.map(\.addresses)
            entry.answered.notify()
        }
        return entry
    }
}
