import Addresses
import Support

/// The `monitoring` section.
package struct MonitoringSettings: Hashable, Sendable {
    package struct Journal: Hashable, Sendable {
        package static let usualKeyName = "journal.key"

        package var maximumAge: Duration?
        package var maximumBytes: Int?
        var keyFile: FilePath?
    }

    package struct Console: Hashable, Sendable {
        /// The name of the keychain item that holds the console's token.
        package var token: String?
        /// The names by which browsers and scrapers reach the admin listener.
        package var hosts: [HostName] = []
    }

    package enum Syslog: Hashable, Sendable {
        case socket(FilePath)
        case udp(SocketAddress)
        case tcp(SocketAddress)
    }

    /// A server that takes records over HTTP.
    package struct Receiver: Hashable, Sendable {
        package var url: WebAddress
        /// The name of the keychain item whose value is sent in `header`, after `prefix`.
        package var token: String?
        package var header = "Authorization"
        package var prefix = "Bearer "

        package init(url: WebAddress, token: String? = nil) {
            self.url = url
            self.token = token
        }
    }

    /// Which exchanges get a span.
    package struct Tracing: Hashable, Sendable {
        package let isOn: Bool
        /// How many of each hundred exchanges that come without a trace begin one.
        package let percentOfNew: Int

        package init(isOn: Bool, percentOfNew: Int) {
            self.isOn = isOn
            self.percentOfNew = percentOfNew
        }
    }

    package private(set) var journal = Journal()
    package private(set) var console = Console()
    package private(set) var file: FilePath?
    package private(set) var accessLog: FilePath?
    package private(set) var syslog: Syslog?
    package private(set) var otlp: Receiver?
    package private(set) var webhook: Receiver?
    package private(set) var traces: Receiver?
    package private(set) var keepsUsage = true
    /// The addresses to which the pin files want failures reported. Empty if `reports` is off.
    package private(set) var reportAddresses: [ReportAddress] = []
    private var sendsReports = true
    private var tracePercent = 100

    package var tracing: Tracing { Tracing(isOn: traces != nil, percentOfNew: tracePercent) }

    var secretNames: [String] {
        [console.token, otlp?.token, webhook?.token, traces?.token].compactMap(\.self)
    }

    private enum Key: String, CaseIterable {
        case journal, console, file, syslog, otlp, webhook, reports, traces, usage
        case tracePercent = "trace_percent"
        case accessLog = "access_log"
    }

    init() {}

    init(_ section: Node) throws(Problem) {
        for field in try section.fields(like: "monitoring: {file: violations.jsonl}") {
            let value = field.value
            switch try field.name(among: Key.self, in: "`monitoring`") {
            case .journal: journal = try Journal(value)
            case .console: console = try Console(value)
            case .file: file = try value.path()
            case .accessLog: accessLog = value.booleanIfAny == false ? nil : try value.logFile()
            case .syslog: syslog = value.booleanIfAny == false ? nil : try Syslog(value)
            case .otlp: otlp = try Receiver(value, in: "`otlp`", usualPath: "/v1/logs")
            case .webhook: webhook = try Receiver(value, in: "`webhook`", usualPath: "/")
            case .reports: sendsReports = try value.boolean()
            case .traces: traces = try Receiver(value, in: "`traces`", usualPath: "/v1/traces")
            case .tracePercent: tracePercent = try value.integer(in: 0...100)
            case .usage: keepsUsage = try value.boolean()
            }
        }
    }

    func adding(_ addresses: [ReportAddress]) -> MonitoringSettings {
        var settings = self
        settings.reportAddresses = sendsReports ? addresses.distinct : []
        return settings
    }
}

extension Configuration {
    /// The key that seals the journal. By default it lies outside the one folder that the proxy can open.
    package var journalKeyFile: FilePath {
        monitoring.journal.keyFile ?? state.resolving(MonitoringSettings.Journal.usualKeyName)
    }
}

extension MonitoringSettings.Journal {
    private enum Key: String, CaseIterable {
        case maximumAge = "max_age"
        case maximumSize = "max_size"
        case keyFile = "key_file"
    }

    fileprivate init(_ node: Node) throws(Problem) {
        for field in try node.fields(like: "journal: {max_age: 90d, max_size: 512MiB}") {
            switch try field.name(among: Key.self, in: "`journal`") {
            case .maximumAge: maximumAge = try field.value.duration()
            case .maximumSize: maximumBytes = try field.value.size()
            case .keyFile: keyFile = try field.value.path()
            }
        }
    }
}

extension MonitoringSettings.Console {
    private enum Key: String, CaseIterable { case token, hosts }

    fileprivate init(_ node: Node) throws(Problem) {
        for field in try node.fields(like: "console: {token: pingate/console, hosts: [gateway.corp]}") {
            switch try field.name(among: Key.self, in: "`console`") {
            case .token: token = try field.value.keychainItem()
            case .hosts:
                for item in field.value.items {
                    hosts.append(
                        try item.parsed("a host name") { text throws(Problem) in
                            try Endpoint(parsing: text, defaultPort: 80).host
                        })
                }
            }
        }
    }
}

extension MonitoringSettings.Syslog {
    fileprivate init(_ node: Node) throws(Problem) {
        let text = try node.string("a socket or an address")
        guard text.contains("://") else {
            self = .socket(node.booleanIfAny == true ? "/dev/log" : try node.path())
            return
        }
        guard let url = AbsoluteURL(text, schemes: [.udp, .tcp]), url.isOnlyOrigin,
            let ip = url.origin.host.addressOrLoopback
        else {
            throw node.unexpected(
                "a socket's path, or udp:// or tcp:// and an IP address",
                hint: "write /dev/log or tcp://10.0.0.5:514")
        }
        let address = SocketAddress(ip: ip, port: url.origin.endpoint.port)
        self = url.origin.scheme == .udp ? .udp(address) : .tcp(address)
    }
}

extension MonitoringSettings.Receiver {
    private enum Key: String, CaseIterable { case url, token, header, prefix }

    /// A URL alone stands for `{url: URL}`.
    fileprivate init(_ node: Node, in section: String, usualPath: String) throws(Problem) {
        let values = try node.values(in: section, shorthandFor: Key.url)
        // The error does not repeat the text, because a receiver's URL is often a secret.
        guard let url = values[.url]?.text.flatMap({ WebAddress($0, usualPath: usualPath) }) else {
            throw Problem(
                "\(section) needs an http or https URL, without a user name or password", at: node.place,
                hint: "write {url: \"https://logs.corp\(usualPath)\", token: SERVICE/ACCOUNT}")
        }
        self.init(url: url, token: try values[.token]?.keychainItem())
        if let name = values[.header] {
            header = try Self.headerName(name)
            prefix = ""
        }
        if let stated = values[.prefix]?.text { prefix = stated }
        guard prefix.utf8.allSatisfy({ $0 >= 0x20 && $0 < 0x7F }) else {
            throw Problem(
                "`prefix` must be printable ASCII", at: node.place, hint: "write it like \"Token \"")
        }
    }

    private static func headerName(_ node: Node) throws(Problem) -> String {
        let reserved = ["host", "content-length", "content-type", "transfer-encoding", "connection"]
        let name = try node.string("a header's name")
        let isWellFormed = name.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-_".contains($0)) }
        guard isWellFormed, !reserved.contains(name.lowercased()) else {
            throw node.unexpected("a header's name", hint: "write it like X-API-Key")
        }
        return name
    }
}

extension Node {
    fileprivate func size() throws(Problem) -> Int {
        let units = ["mib": 1 << 20, "mb": 1_000_000, "gib": 1 << 30, "gb": 1_000_000_000]
        let written = text?.trimmed.lowercased() ?? ""
        let digits = written.prefix(while: \.isNumber)
        guard let count = Int32(digits: digits), count > 0,
            let unit = units[written.dropFirst(digits.count).trimmed]
        else {
            throw unexpected("a size", hint: "write a whole number and a unit, as in 512MiB or 2GB")
        }
        return Int(count) * unit
    }

    fileprivate func logFile() throws(Problem) -> FilePath {
        booleanIfAny == true ? "/dev/stdout" : try path()
    }
}
