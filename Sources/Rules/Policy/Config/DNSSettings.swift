import Addresses
import Support

/// The `dns` section.
package struct DNSSettings: Hashable, Sendable {
    private enum Key: String, CaseIterable {
        case servers
        case hostsFile = "hosts_file"
    }

    /// Empty to use the system's servers.
    package var servers: [SocketAddress] = []
    /// Nil to use the system's hosts file.
    package var hostsFile: FilePath?

    package init() {}

    init(_ section: Node, reader: SourceReader) throws(Problem) {
        for field in try section.fields(like: "dns: {servers: [10.0.0.2]}") {
            switch try field.name(among: Key.self, in: "`dns`") {
            case .servers: servers = try field.value.items.map(Self.server)
            case .hostsFile:
                let file = try field.value.path()
                // Reading the file checks that it exists, and puts its contents in the snapshot.
                _ = try reader.bytes(of: file, namedAt: field.place)
                hostsFile = file
            }
        }
    }

    private static func server(_ item: Node) throws(Problem) -> SocketAddress {
        guard let address = try? Endpoint(parsing: item.text?.trimmed ?? "", defaultPort: 53).socketAddress
        else { throw item.unexpected("an IP address", hint: "write it like 10.0.0.2 or 10.0.0.2:5353") }
        return address
    }
}
