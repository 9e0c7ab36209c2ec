import Addresses
import Support

/// A file in the form of /etc/hosts. Like the system, it passes over lines that it cannot read.
package struct HostsFile: Equatable, Sendable {
    private var addresses: [HostName: [IPAddress]] = [:]

    package init(_ bytes: [UInt8]) {
        for line in String(savedText: bytes).split(separator: "\n") {
            let words = line.prefix { $0 != "#" }.split(whereSeparator: \.isWhitespace)
            guard let address = words.first.flatMap({ IPAddress($0) }) else { continue }
            for name in words.dropFirst().compactMap({ try? HostName(parsing: $0) }) {
                addresses[name, default: []].append(address)
            }
        }
    }

    /// The same file, with `localhost` as the loopback address unless it says otherwise (RFC 6761).
    var includingLocalhost: HostsFile {
        var file = self
        file.addresses.merge(HostsFile(Array("127.0.0.1 localhost".utf8)).addresses) { stated, _ in stated }
        return file
    }

    subscript(host: HostName) -> [IPAddress]? { addresses[host] }
}
