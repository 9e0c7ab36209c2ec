import Addresses
import Support

/// The hosts, and perhaps the one port, that a rule applies to.
package struct HostPattern: Hashable, Sendable, JSONString {
    package enum Hosts: Hashable, Sendable {
        case exact(HostName)
        /// `*.x`: exactly one more label.
        case children(HostName)
        /// `**.x`: the name itself, and any depth below it.
        case tree(HostName)
        case range(IPRange)
    }

    package let hosts: Hosts
    package let port: UInt16?

    /// A range of one address becomes that address, so that each set of hosts has one pattern.
    package init(_ hosts: Hosts, port: UInt16? = nil) {
        if case .range(let range) = hosts, range.prefixLength == (range.base.isV4 ? 32 : 128) {
            self.hosts = .exact(HostName(range.base))
        } else {
            self.hosts = hosts
        }
        self.port = port
    }

    package init(parsing written: String) throws(Problem) {
        let text = written.trimmed
        if text.utf8.contains(UInt8(ascii: "/")) {
            self = try Self.range(text)
        } else {
            let parts = try Endpoint.split(text)
            self.init(try Self.hosts(parts.host, in: text), port: parts.port)
        }
    }

    /// A name or an address, perhaps after a wildcard. Errors quote the whole `pattern`.
    private static func hosts(_ text: Substring, in pattern: String) throws(Problem) -> Hosts {
        let wildcard = ["**.", "*."].first(where: text.hasPrefix)
        let name = text.dropFirst(wildcard?.count ?? 0)
        guard !name.hasPrefix("."), !name.utf8.contains(UInt8(ascii: "*")) else {
            throw Problem(
                "\(pattern.quoted) is not a host pattern",
                hint: "write *.NAME for one more label, or **.NAME for the name and all below it; "
                    + "settings for every host go under `defaults`")
        }
        let host = try HostName(parsing: name)
        guard let wildcard else { return .exact(host) }
        guard host.address == nil else {
            throw Problem(
                "\(pattern.quoted) puts a wildcard on an address", hint: "write a range, like 10.1.0.0/16")
        }
        return wildcard == "*." ? .children(host) : .tree(host)
    }

    /// `ADDRESS/LENGTH`, perhaps in brackets and perhaps with a port.
    private static func range(_ text: String) throws(Problem) -> HostPattern {
        let parts = text.filter { $0 != "[" && $0 != "]" }.split(separator: "/", maxSplits: 1)
        if parts.count == 2, let (length, port) = try? Endpoint.split(String(parts[1])),
            let range = IPRange("\(parts[0])/\(length)")
        {
            return HostPattern(.range(range), port: port)
        }
        throw Problem(
            "\(text.quoted) is not a host pattern",
            hint: "write a host without a scheme or path, or a range like 10.1.0.0/16")
    }

    package var isSingleHost: Bool {
        if case .exact = hosts { true } else { false }
    }

    package var description: String {
        let suffix = port.map { ":\($0)" } ?? ""
        return switch hosts {
        case .exact(let host): port == nil ? host.text : host.bracketed + suffix
        case .children(let parent): "*.\(parent)\(suffix)"
        case .tree(let root): "**.\(root)\(suffix)"
        case .range(let range): "\(range)\(suffix)"
        }
    }
}
