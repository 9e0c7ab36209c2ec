import Support

/// `SCHEME://HOST[:PORT][/PATH][?QUERY][#FRAGMENT]`, all in visible ASCII and without a user name or password.
/// Nothing in it is decoded or tidied, so it can go into a request line as it is.
package struct AbsoluteURL: Hashable, Sendable {
    package enum Scheme: String, Sendable {
        case http, https
        /// Syslog's transports.
        case tcp, udp

        fileprivate var defaultPort: UInt16 {
            switch self {
            case .http: 80
            case .https: 443
            case .tcp, .udp: 514
            }
        }
    }

    /// The scheme, host and port of a URL.
    package struct Origin: Hashable, Sendable {
        package let scheme: Scheme
        package let host: HostName
        /// The host as the URL spells it.
        package let writtenHost: String
        /// Nil if the URL leaves the port to its scheme.
        package let writtenPort: UInt16?
        /// The host and the port as the URL spells them.
        package let authority: String

        /// Reads the start of a URL and ignores the rest. The host may be an international name.
        package init(of url: String, schemes: [Scheme]) throws(Problem) {
            let lowercased = url.lowercased()
            guard let scheme = schemes.first(where: { lowercased.hasPrefix("\($0)://") }) else {
                let starts = schemes.map { "\($0)://" }.joined(separator: " or ")
                throw Problem("the URL does not start with \(starts)")
            }
            let authority = url.dropFirst("\(scheme)://".count).prefix { !"/?#".contains($0) }
            guard !authority.contains("@") else {
                throw Problem("the URL has a user name or a password", hint: "remove all before the @")
            }
            let parts = try Endpoint.split(String(authority))
            self.scheme = scheme
            self.authority = String(authority)
            host = try HostName(parsing: parts.host)
            writtenHost = String(parts.host)
            writtenPort = parts.port
        }

        package var endpoint: Endpoint { Endpoint(host: host, port: writtenPort ?? scheme.defaultPort) }
    }

    /// The whole URL as it was written. Its path and query may be secret.
    package let text: String
    package let origin: Origin

    /// Nil if the text is not such a URL with one of these schemes. The caller words the error, and should not
    /// repeat the text in it.
    package init?(_ text: String, schemes: [Scheme]) {
        let isVisibleASCII = text.utf8.allSatisfy { (0x21...0x7E).contains($0) }
        guard isVisibleASCII, let origin = try? Origin(of: text, schemes: schemes) else { return nil }
        self.text = text
        self.origin = origin
    }

    /// The path, the query and the fragment.
    package var afterOrigin: Substring { text.dropFirst("\(origin.scheme)://\(origin.authority)".count) }
    package var isOnlyOrigin: Bool { afterOrigin.isEmpty }

    /// Empty, or text that starts with a slash.
    package var path: String { String(afterOrigin.prefix { $0 != "?" && $0 != "#" }) }

    package var hasFragment: Bool { text.contains("#") }
    package var withoutFragment: String { String(text.prefix { $0 != "#" }) }

    /// The origin and the path.
    package var withoutQuery: String { String(withoutFragment).withoutQuery }
}
