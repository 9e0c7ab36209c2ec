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
        guard !text.utf8.contains(UInt8(ascii: "/")) else {
            self = try Self.range(text)
            return
        }
        let (host, port) = text.utf8.contains(UInt8(ascii: ":")) ? try Endpoint.split(text) : (text[...], nil)
        let stars = host.utf8.prefix { $0 == UInt8(ascii: "*") }.count
        let name = stars == 0 ? host : host.dropFirst(stars + 1)
        guard stars <= 2, stars == 0 || host.dropFirst(stars).hasPrefix("."), !name.hasPrefix("."),
            !name.utf8.contains(UInt8(ascii: "*"))
        else {
            throw Problem(
                "\(text.quoted) is not a host pattern",
                hint: "write *.NAME for one more label, or **.NAME for the name and all below it; "
                    + "settings for every host go under `defaults`")
        }
        let base = try HostName(parsing: name)
        guard stars == 0 || base.address == nil else {
            throw Problem(
                "\(text.quoted) puts a wildcard on an address", hint: "write a range, like 10.1.0.0/16")
        }
        self.init(stars == 0 ? .exact(base) : stars == 1 ? .children(base) : .tree(base), port: port)
    }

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
