import Addresses
import Support

/// Reads App Transport Security's switches and exception domains.
struct TransportSecurityReader {
    static let keys =
        [
            "NSAllowsArbitraryLoads", "NSExceptionDomains", "NSPinnedDomains", niapKey,
            "NSAllowsArbitraryLoadsInMedia",
        ]
        + cancellingKeys

    static let domainKeys =
        ["NSIncludesSubdomains", "NSRequiresCertificateTransparency", exceptionNIAPKey]
        + ["AllowsInsecureHTTPLoads", "MinimumTLSVersion", "RequiresForwardSecrecy"].flatMap(spellings)

    /// Any of these cancels NSAllowsArbitraryLoads, whatever its value.
    private static let cancellingKeys = [
        "NSAllowsLocalNetworking", "NSAllowsArbitraryLoadsInWebContent", "NSAllowsArbitraryLoadsForMedia",
    ]
    private static let niapKey = "NSRequiresNIAPTLSPackageVersion"
    private static let exceptionNIAPKey = "NSExceptionRequiresNIAPTLSPackageVersion"

    private let section: ForeignSection

    init(builder: RuleBuilder) { section = ForeignSection(builder: builder, platform: "iOS") }

    /// Today's spelling of an exception's key, then the older ones.
    private static func spellings(of ending: String) -> [String] {
        ["NSException", "NSThirdPartyException", "NSTemporaryException", "NSTemporaryThirdPartyException"]
            .map { $0 + ending }
    }

    func read(_ settings: [String: Node.Field]) {
        readSwitches(settings)
        for domain in settings["NSExceptionDomains"].map(section.members) ?? [] { readException(domain) }
    }

    private func readSwitches(_ settings: [String: Node.Field]) {
        if let field = settings["NSAllowsArbitraryLoads"], section.boolean(field) == true {
            if let other = Self.cancellingKeys.first(where: { settings[$0] != nil }) {
                section.warnIgnored("NSAllowsArbitraryLoads when \(other) is present", at: field.place)
            } else {
                let values: [SettingValue] = [
                    SettingValue(RuleKeys.cleartext, true),
                    SettingValue(RuleKeys.minTLS, .tls10),
                    SettingValue(RuleKeys.forwardSecrecy, false),
                ]
                section.addGlobal(
                    values.map { Stated($0, at: field.place) }, hiddenByEntries: true,
                    relaxation: "NSAllowsArbitraryLoads allows cleartext, TLS 1.0 and no forward secrecy")
            }
        }
        if let field = settings["NSAllowsLocalNetworking"], section.boolean(field) == true {
            section.builder.warn(
                "pingate has no notion of a local host, so NSAllowsLocalNetworking exempts none",
                at: field.place,
                hint: "give each local host that needs it an entry under NSExceptionDomains")
        }
        if let field = settings["NSAllowsArbitraryLoadsInMedia"] {
            section.warnIgnored(field.key, at: field.place)
        }
        warnOfNIAP(settings[Self.niapKey])
    }

    private func readException(_ domain: Node.Field) {
        let settings = section.dictionary(domain, known: Self.domainKeys)
        guard domain.value.isMap else { return }
        let values = [
            value("AllowsInsecureHTTPLoads", in: settings, read: section.boolean)?.setting(
                RuleKeys.cleartext),
            value("RequiresForwardSecrecy", in: settings, read: section.boolean)?.setting(
                RuleKeys.forwardSecrecy),
            value("MinimumTLSVersion", in: settings, read: minimumVersion)?.setting(RuleKeys.minTLS),
        ]
        if let field = settings["NSRequiresCertificateTransparency"] {
            section.warnIgnored(
                "the obsolete \(field.key)", at: field.place,
                hint: "to require Certificate Transparency, set `transport.transparency` in a native file")
        }
        warnOfNIAP(settings[Self.exceptionNIAPKey])
        let includesSubdomains = section.boolean(settings["NSIncludesSubdomains"]) ?? false
        guard let pattern = pattern(of: domain, includingSubdomains: includesSubdomains) else { return }
        section.add(values.compactMap(\.self), for: pattern, at: domain.place)
    }

    /// An exception may name a range of addresses as well as a host.
    private func pattern(of domain: Node.Field, includingSubdomains: Bool) -> HostPattern? {
        if let range = IPRange(domain.key) { return HostPattern(.range(range)) }
        guard let host = section.host(domain.key, isCaseSensitive: true, at: domain.place) else { return nil }
        return HostPattern(host, includingSubdomains: includingSubdomains)
    }

    /// The value of a key that has several spellings with this ending. The newest spelling wins.
    private func value<Value: Equatable>(
        _ ending: String, in settings: [String: Node.Field], read: (Node.Field) -> Value?
    ) -> Stated<Value>? {
        let fields = Self.spellings(of: ending).compactMap { settings[$0] }
        let stated = fields.compactMap { field in read(field).map { Stated($0, at: field.place) } }
        for older in stated.dropFirst() where older.value != stated.first?.value {
            section.builder.warn(
                "a newer spelling of this key says otherwise, and wins", at: older.place,
                hint: "remove this one")
        }
        return stated.first
    }

    private func minimumVersion(_ field: Node.Field) -> TLSVersion? {
        if let version = TLSVersion.allCases.first(where: { field.value.text == "TLSv\($0)" }) {
            return version
        }
        section.warnIgnored(
            "\(field.key), as it is \(field.value.summary)", at: field.place,
            hint: "write exactly TLSv1.0, TLSv1.1, TLSv1.2 or TLSv1.3")
        return nil
    }

    private func warnOfNIAP(_ field: Node.Field?) {
        guard let field, field.value.text != "none" else { return }
        section.builder.warn(
            "pingate does not apply \(field.key)", at: field.place,
            hint: "a minimum version of TLS 1.3 is the nearest setting")
    }
}
