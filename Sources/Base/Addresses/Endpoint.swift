import Support

/// A host and a port.
package struct Endpoint: Hashable, Sendable, JSONString {
    package let host: HostName
    package let port: UInt16

    package init(host: HostName, port: UInt16) {
        self.host = host
        self.port = port
    }

    /// `HOST:PORT`, with IPv6 in brackets. Without `defaultPort`, the port must be there.
    package init(parsing written: some StringProtocol, defaultPort: UInt16? = nil) throws(Problem) {
        let (hostText, writtenPort) = try Self.split(String(written))
        host = try HostName(parsing: hostText)
        guard let port = writtenPort ?? defaultPort else {
            throw Problem("\(String(written).quoted) has no port", hint: "write \(host.bracketed):PORT")
        }
        self.port = port
    }

    /// Takes a final `:PORT` off. A bare IPv6 address has none.
    package static func split(_ written: String) throws(Problem) -> (host: Substring, port: UInt16?) {
        guard let colon = written.utf8.lastIndex(of: UInt8(ascii: ":")) else { return (written[...], nil) }
        let host = written[..<colon]
        guard host.utf8.last == UInt8(ascii: "]") || !host.utf8.contains(UInt8(ascii: ":")) else {
            return (written[...], nil)
        }
        guard let port = UInt16(digits: written[colon...].dropFirst()), port != 0 else {
            throw Problem(
                "\(written.quoted) does not end in a port",
                hint: "write HOST or HOST:PORT, without a scheme or path; a port is from 1 to 65535")
        }
        return (host, port)
    }

    package var socketAddress: SocketAddress? { host.address.map { SocketAddress(ip: $0, port: port) } }
    package var description: String { "\(host.bracketed):\(port)" }
}
