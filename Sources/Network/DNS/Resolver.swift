// DNS finds a host's addresses without blocking a loop. `Resolver` answers from the hosts file or its cache, or
// else starts a `Lookup`, which asks the servers through `AresClient` and leaves its decisions to
// `FamilyAnswers`. `SystemResolver` holds what /etc/resolv.conf and /etc/hosts say.

import Addresses
import EventLoop
import Support

/// Names to addresses for one loop: cached for their TTL, with one query at a time for each name.
package final class Resolver {
    private final class Entry {
        /// Nil while the look-up is under way.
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

    /// With no `servers`, it asks those of resolv.conf. With no `hosts`, it uses the system's hosts file.
    package init(on loop: EventLoop, servers: [SocketAddress], hosts: HostsFile?, cacheLimit: Int) {
        self.cacheLimit = cacheLimit
        self.loop = loop
        self.servers = servers
        self.hosts = hosts
    }

    /// The query goes on after `deadline`, for whoever asks next.
    package func addresses(of host: HostName, until deadline: Moment = .never) async throws(ResolutionFailure)
        -> [IPAddress]
    {
        if let literal = host.address { return [literal] }
        if let listed = (hosts ?? SystemResolver.current.hosts)[host] { return listed }
        let settings = currentSettings()
        let entry =
            if let cached = entries[host], loop.now < cached.expires {
                cached
            } else {
                try query(host, with: settings)
            }
        while true {
            if let answer = entry.answer { return try answer.get() }
            guard loop.now < deadline else {
                throw ResolutionFailure(cause: .timeout, reason: "no answer came in time")
            }
            if deadline == .never {
                await entry.answered.wait()
            } else {
                await entry.answered.wait(
                    atMost: .milliseconds(deadline.milliseconds(since: loop.now)), on: loop)
            }
        }
    }

    /// How long an answer is cached. A failure is kept briefly too, so that a burst of requests asks only once.
    static func cacheTime(for answer: Answer) -> Duration {
        guard case .success(let resolution) = answer else { return lifetimes.lowerBound }
        return min(max(resolution.lifetime, lifetimes.lowerBound), lifetimes.upperBound)
    }

    /// If the system's files have changed, this also empties the cache. Queries under way run to their end.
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
            entry.expires = loop.now + Self.cacheTime(for: result)
            entry.answer = result.map(\.addresses)
            entry.answered.notify()
        }
        lookup.start()
        return entry
    }
}
