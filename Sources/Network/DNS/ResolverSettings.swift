import Addresses
import Support

/// Which servers to ask, and for which names: what resolv.conf(5) says.
struct ResolverSettings: Equatable, Sendable {
    private static let serverLimit = 3
    private static let dotLimit = 15
    private static let port: UInt16 = 53

    private(set) var servers: [SocketAddress] = []
    private(set) var searchDomains: [HostName] = []
    /// A name with fewer dots is tried under the search domains first.
    private(set) var ndots = 1
    private(set) var rotatesServers = false
    private(set) var usesTCP = false

    /// Asks these servers for each name as it is.
    init(servers: [SocketAddress]) { self.servers = servers }

    /// Like the system, it passes over what it cannot read, and asks this machine if no server is named.
    init(parsing text: String) {
        for line in text.split(whereSeparator: \.isNewline) {
            let words = line.prefix { $0 != "#" && $0 != ";" }.split(whereSeparator: \.isWhitespace)
            let values = words.dropFirst()
            switch words.first {
            case "nameserver":
                guard servers.count < Self.serverLimit, let ip = values.first.flatMap({ IPAddress($0) })
                else {
                    continue
                }
                servers.append(SocketAddress(ip: ip, port: Self.port))
            case "search", "domain": searchDomains = values.compactMap { try? HostName(parsing: $0) }
            case "options": for option in values { read(option: option) }
            default: continue
            }
        }
        if servers.isEmpty { servers = [SocketAddress(ip: .loopback, port: Self.port)] }
    }

    /// The names to ask for, in order, until one has an address.
    func candidates(for host: HostName) -> [HostName] {
        let searched = searchDomains.distinct.compactMap { try? HostName(parsing: "\(host).\($0)") }
        let dots = host.text.count { $0 == "." }
        return dots >= ndots ? [host] + searched : searched + [host]
    }

    private mutating func read(option: Substring) {
        if option == "rotate" { rotatesServers = true }
        if option == "use-vc" { usesTCP = true }
        if option.hasPrefix("ndots:"), let count = Int(digits: option.trimmingPrefix("ndots:")) {
            ndots = min(count, Self.dotLimit)
        }
    }
}
