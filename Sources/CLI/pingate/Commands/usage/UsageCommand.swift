import Addresses
import Arguments
import Installation
import Journal
import Support
import Telemetry

extension Option {
    fileprivate static let usedSince = Option(
        "since", "WHEN", "Only since a time ago (1h, 30d), a day or an RFC 3339 time")
    fileprivate static let usedUntil = Option("until", "WHEN", "Only before such a time")
    fileprivate static let usedIdentity = Option(
        "identity", "NAME", "Only with this identity, shown or signing")
    fileprivate static let usedCredential = Option("credential", "NAME", "Only with this credential")
    fileprivate static let usedBy = Option("caller", "NAME", "Only from this caller")
    fileprivate static let usedHost = Option("host", "HOST", "Only to this host, or HOST:PORT")
    fileprivate static let hourly = Option("hourly", nil, "Count each hour by itself")
}

extension Command {
    static let usageRecord = Command(
        "usage", summary: "Show who reached which hosts, with which identities and credentials",
        options: [
            .usedSince, .usedUntil, .usedIdentity, .usedCredential, .usedBy, .usedHost, .hourly, .json,
        ],
        example: "pingate usage --since 30d --identity payments"
    ) { invocation in
        let filter = try UsageFilter(invocation)
        let isHourly = invocation.has(.hourly)
        let usage = try invocation.site().usage(matching: filter, summedOver: isHourly ? .hour : .allTime)
        if invocation.has(.json) {
            for row in usage {
                Terminal.print(json: isHourly ? row.json.adding(["hour": row.hour]) : row.json)
            }
        } else if usage.isEmpty {
            Terminal.note("no usage")
        } else {
            Terminal.print(table: [Usage.headings] + usage.map(\.cells))
        }
        return .fine
    }
}

extension KeychainSite {
    /// Reads the usage record: this gateway's, or in a fleet that of all replicas.
    func usage(matching filter: UsageFilter, summedOver span: UsageSpan) throws(Problem) -> [Usage] {
        let source = try JournalSource(
            state: state, database: settings.database, withChains: false, withUsage: true,
            warn: Terminal.warning)
        return try source.location.existing()?.usage(matching: filter, summedOver: span) ?? []
    }
}

extension UsageFilter {
    fileprivate init(_ invocation: Invocation) throws(Problem) {
        self.init()
        if let text = invocation.value(of: .usedSince) { since = try Timestamp(dateOrAge: text) }
        if let text = invocation.value(of: .usedUntil) { until = try Timestamp(dateOrAge: text) }
        identity = invocation.value(of: .usedIdentity)
        credential = invocation.value(of: .usedCredential)
        caller = invocation.value(of: .usedBy)
        if let text = invocation.value(of: .usedHost) {
            let written = try Endpoint.split(text)
            host = try HostName(parsing: written.host)
            port = written.port
        }
    }
}

extension Usage {
    fileprivate static let headings = [
        "CALLER", "HOST", "KIND", "IDENTITY", "SERIAL", "CREDENTIALS", "SIGNED-BY", "REQUESTS", "REPORTED",
        "FIRST",
        "LAST",
    ]

    fileprivate var cells: [String] {
        let signatories = use.signatories.map { "\($0.identity):\($0.serial)" }
        return [
            use.caller ?? "-", use.endpoint?.description ?? "(other hosts)", use.kind.rawValue,
            use.identity ?? "-", use.serial ?? "-",
            use.credentials.isEmpty ? "-" : use.credentials.joined(separator: ","),
            signatories.isEmpty ? "-" : signatories.joined(separator: ","),
            "\(requests)", "\(reported)", "\(first)", "\(last)",
        ]
    }
}
