import Addresses
import PKI
import Support
import Trust

/// Reads TrustKit's configuration. What would make TrustKit raise an exception is an error.
package struct TrustKitReader {
    /// The misspelling is TrustKit's own.
    package static let exclusionKey = "kSKExcludeSubdomainFromParentPolicy"

    private static let keys = [
        "TSKPinnedDomains", "TSKSwizzleNetworkDelegates", "TSKIgnorePinningForUserDefinedTrustAnchors",
    ]
    private static let domainKeys = [
        "TSKPublicKeyHashes", "TSKEnforcePinning", "TSKIncludeSubdomains", "TSKExpirationDate", exclusionKey,
        "TSKReportUris", "TSKDisableDefaultReportUri", "TSKPublicKeyAlgorithms",
    ]

    private let section: ForeignSection

    init(builder: RuleBuilder) { section = ForeignSection(builder: builder, platform: "TrustKit") }

    func domains(in configuration: Node.Field) throws(Problem) -> Node.Field {
        guard let domains = section.dictionary(configuration, known: Self.keys)["TSKPinnedDomains"] else {
            throw Problem(
                "TSKConfiguration has no TSKPinnedDomains", at: configuration.place,
                hint: "put the domains in a dict under that key")
        }
        return domains
    }

    func read(_ domains: Node.Field) throws(Problem) -> PatternIndex {
        let members = section.members(of: domains)
        guard !members.isEmpty else {
            throw Problem(
                "TSKPinnedDomains names no domain", at: domains.place, hint: "add one, or remove it")
        }
        var index = PatternIndex()
        for domain in members {
            section.builder.attempt { () throws(Problem) in try read(domain, into: &index) }
        }
        for pattern in index.patterns {
            // An entry without pins is an exclusion. It matches itself, so any second match is a parent.
            guard let entry = index[pattern], entry.pins == nil else { continue }
            let hasParent = index.entries(matching: Region(hosts: pattern.hosts, port: nil)).count > 1
            if hasParent { continue }
            throw Problem(
                "\(pattern) is excluded from a parent's pins, but no parent includes it", at: entry.place,
                hint: "remove the entry, or set TSKIncludeSubdomains on its parent")
        }
        return index
    }

    private func read(_ domain: Node.Field, into index: inout PatternIndex) throws(Problem) {
        let settings = section.dictionary(domain, known: Self.domainKeys)
        let isExcluded = boolean(settings[Self.exclusionKey]) == true
        guard !isExcluded || settings.count == 1 else {
            throw Problem(
                "\(Self.exclusionKey) must be the only key of \(domain.key.quoted)", at: domain.place,
                hint: "remove the other keys, or this one")
        }
        let pins = isExcluded ? nil : try pinSet(settings, of: domain)
        let includesSubdomains = boolean(settings["TSKIncludeSubdomains"]) ?? false
        if let field = settings["TSKPublicKeyAlgorithms"] { section.warnIgnored(field.key, at: field.place) }
        guard let host = section.host(domain.key, isCaseSensitive: true, at: domain.place) else { return }
        guard !includesSubdomains || !host.isPublicSuffix else {
            throw Problem(
                "TrustKit refuses to pin every name under the public suffix \(host)", at: domain.place,
                hint: "name a domain that one party owns")
        }
        let pattern = HostPattern(host, includingSubdomains: includesSubdomains)
        index.set(PatternEntry(pins: pins, at: domain.place), for: pattern)
        for item in settings["TSKReportUris"]?.value.items ?? [] {
            section.builder.addReportAddress(item.text ?? "", as: .trustKit, for: pattern, at: item.place)
        }
    }

    private func pinSet(_ settings: [String: Node.Field], of domain: Node.Field) throws(Problem) -> PinSet {
        let pins = try (settings["TSKPublicKeyHashes"]?.value.items ?? []).map { item throws(Problem) in
            guard let text = item.text else { throw item.unexpected("a pin", hint: "write it as a <string>") }
            return try Pin(foreign: text, decodedAs: [UInt8](base64: text), at: item.place)
        }.distinct
        let enforce = boolean(settings["TSKEnforcePinning"]) ?? true
        guard !pins.isEmpty else {
            throw Problem(
                "\(domain.key.quoted) has no pins in TSKPublicKeyHashes", at: domain.place,
                hint: "add some; to exempt it from a parent's pins, the key is \(Self.exclusionKey)")
        }
        guard pins.count >= 2 || !enforce else {
            throw Problem(
                "TrustKit needs two different pins to enforce them for \(domain.key.quoted)",
                at: domain.place,
                hint: "add a backup pin")
        }
        return PinSet(any: pins, expires: expiry(settings["TSKExpirationDate"]), enforce: enforce)
    }

    private func expiry(_ field: Node.Field?) -> CalendarDay? {
        guard let field else { return nil }
        if let day = field.value.text.flatMap(CalendarDay.init(yearFirst:)) { return day }
        section.warnIgnored(
            "\(field.key), as it is \(field.value.summary)", at: field.place,
            hint: "the pins never expire until it is a <string> like 2027-06-30")
        return nil
    }

    /// TrustKit asks any value for its `boolValue`, which a number and a string also have.
    private func boolean(_ field: Node.Field?) -> Bool? {
        if case .number(let isZero) = field?.value.content { return !isZero }
        guard let field, let text = field.value.text else { return section.boolean(field) }
        // A string is true if it starts with Y, T or a digit other than 0.
        let value = text.trimmed.lowercased().first.map { "yt123456789".contains($0) } ?? false
        section.builder.warn(
            "\(field.key) is the string \(text.quoted) and not a Boolean; it is read as \(value)",
            at: field.place,
            hint: "write <\(value)/>")
        return value
    }
}

extension CalendarDay {
    /// The platforms' `yyyy-MM-dd`, which does not insist on leading zeros.
    init?(yearFirst text: String) {
        let parts = text.trimmed.split(separator: "-", omittingEmptySubsequences: false)
        let numbers = parts.compactMap { Int(digits: $0) }
        guard parts.count == 3, numbers.count == 3, parts[0].count == 4 else { return nil }
        self.init(year: numbers[0], month: numbers[1], day: numbers[2])
    }
}
