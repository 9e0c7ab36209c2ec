import Addresses
import EventLoop
import Support

/// Names to addresses for one loop: cached for their TTL, with one query at a time for each name.
package final class Resolver {
    private final class Entry {
        var answer: Result<[IPAddress], ResolutionFailure>?
        var expires = Moment.never
        let answered = AsyncCondition()
    }

    private static let lifetimes: ClosedRange<Duration> = .seconds(1) ... .minutes(5)

    private let loop: EventLoop
    private let servers: [SocketAddress]
    private let hosts: HostsFile?
    private let cacheLimit: Int
    /// The version of the system's files that `client` and `entries` come from.
    private var system: SystemResolver?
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
        if hosts == nil, let known = SystemResolver.current.hosts[host] { return known }
        let settings = currentSettings()
        let entry =
            if let cached = entries[host], loop.now < cached.expires {
                cached
            } else {
                try query(host, with: settings)
            }
        while true {
            if let answer = entry.answer { return try answer.get() }
            await entry.answered.wait()
        }
    }

    /// Forgets what earlier versions of the system's files led to. Queries under way run to their end.
    private func currentSettings() -> ResolverSettings {
        guard servers.isEmpty else { return ResolverSettings(servers: servers) }
        let current = SystemResolver.current
        if current !== system {
            system = current
            client = nil
            entries.removeAll()
        }
        return current.settings
    }

    private func query(_ host: HostName, with settings: ResolverSettings) throws(ResolutionFailure) -> Entry {
        let client = if let client { client } else { try AresClient(on: loop, settings: settings) }
        self.client = client
        if entries.count >= cacheLimit { entries.removeAll() }
        let entry = Entry()
        entries[host] = entry
        let lookup = Lookup(of: settings.candidates(for: host), with: client, on: loop) { [loop] result in
            let lifetime = (try? result.get().lifetime) ?? .zero
            entry.expires =
                loop.now + min(max(lifetime, Self.lifetimes.lowerBound), Self.lifetimes.upperBound)
            entry.answer = result.map(\.addresses)
            entry.answered.notify()
        }
        lookup.start()
        return entry
    }
}
