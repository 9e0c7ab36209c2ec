import Addresses
import PKI
import Policy
import Support
import Trust

/// The keys to merge into an Info.plist: ATS exceptions, NSPinnedDomains for `leaf` and `ca` pins, and
/// TrustKit for `any` pins and for those that expire or only report.
struct PlistExport {
    private typealias Lines = [String]

    /// What NSAllowsArbitraryLoads stands for.
    private static let arbitraryLoads = TransportPolicy(
        minimumVersion: .tls10, requiresForwardSecrecy: false, allowsCleartext: true)

    private let outline: Outline

    init(_ outline: Outline) { self.outline = outline }

    var text: String {
        let security = transportSecurity + dict("NSPinnedDomains", ifAny: pinnedDomains)
        let trustKit = dict("TSKConfiguration", ifAny: dict("TSKPinnedDomains", ifAny: trustKitDomains))
        let head = ["<?xml version=\"1.0\" encoding=\"UTF-8\"?>", "<plist version=\"1.0\">"]
        let body = element("dict", key("NSAppTransportSecurity", element("dict", security)) + trustKit)
        return (head + body + ["</plist>"]).joined(separator: "\n")
    }

    private var transportSecurity: Lines {
        let allowsArbitraryLoads = Self.policy(outline.rule(for: nil)) == Self.arbitraryLoads
        let base = allowsArbitraryLoads ? Self.arbitraryLoads : TransportPolicy()
        var domains = outline.domains(over: base, record: Self.policy)
        let ranges = outline.hosts.filter { $0.name == nil }.map(domainWithoutSubdomains)
        if ranges.contains(where: { $0.record != base }) {
            // An address inside a range needs an entry even to be ordinary.
            let addresses = outline.hosts.filter { $0.name?.address != nil }.map(domainWithoutSubdomains)
            domains = domains.filter { $0.hosts.name?.address == nil } + ranges + addresses
        }
        return flag("NSAllowsArbitraryLoads", true, if: allowsArbitraryLoads)
            + dict("NSExceptionDomains", ifAny: domains.flatMap(exception))
    }

    /// The part of a rule's transport policy that App Transport Security has keys for.
    private static func policy(_ rule: Rule) -> TransportPolicy {
        var policy = rule.transport
        policy.allowsRenegotiation = false
        return policy
    }

    private func domainWithoutSubdomains(_ hosts: HostPattern.Hosts) -> Outline.Domain<TransportPolicy> {
        Outline.Domain(hosts: hosts, includesSubdomains: false, record: Self.policy(outline.rule(for: hosts)))
    }

    private func exception(_ domain: Outline.Domain<TransportPolicy>) -> Lines {
        let policy = domain.record
        let version = key("NSExceptionMinimumTLSVersion", [string("TLSv\(policy.minimumVersion)")])
        let settings = [
            flag("NSIncludesSubdomains", true, if: domain.includesSubdomains),
            flag("NSExceptionAllowsInsecureHTTPLoads", true, if: policy.allowsCleartext),
            flag("NSExceptionRequiresForwardSecrecy", false, if: !policy.requiresForwardSecrecy),
            policy.minimumVersion == .tls12 ? [] : version,
        ]
        return key(domain.name, element("dict", Array(settings.joined())))
    }

    /// The part of a pin set that the system can enforce.
    private static func systemPins(_ rule: Rule) -> PinSet? {
        guard let pins = rule.pins, pins.enforce, pins.expires == nil, pins.positions != [.any] else {
            return nil
        }
        return PinSet(leaf: pins.leaf, ca: pins.ca).sorted
    }

    private var pinnedDomains: Lines {
        let domains = outline.domains(over: nil, subdomainsReachOneLabel: true, record: Self.systemPins)
        return domains.flatMap { domain -> Lines in
            guard let pins = domain.record else { return [] }
            let settings = [
                flag("NSIncludesSubdomains", true, if: domain.includesSubdomains),
                identities("NSPinnedLeafIdentities", pins.leaf),
                identities("NSPinnedCAIdentities", pins.ca),
            ]
            return key(domain.name, element("dict", Array(settings.joined())))
        }
    }

    private func identities(_ name: String, _ pins: [Pin]) -> Lines {
        guard !pins.isEmpty else { return [] }
        let items = pins.flatMap {
            element("dict", key(PinnedDomainsReader.pinKey, [string($0.digest.base64)]))
        }
        return key(name, element("array", items))
    }

    /// The pins that are left for TrustKit once the system has taken those that it can enforce.
    private static func trustKitPins(_ rule: Rule) -> PinSet? {
        guard let all = rule.pins else { return nil }
        let pins = systemPins(rule) == nil ? all.asOneList : PinSet(any: all.any)
        // TrustKit raises an exception rather than enforce a single pin.
        let fewest = pins.enforce ? 2 : 1
        return pins.any.count >= fewest ? pins.sorted : nil
    }

    private var trustKitDomains: Lines {
        var covering: Set<HostName> = []
        return outline.domains(over: nil, record: Self.trustKitPins).flatMap { domain -> Lines in
            guard let name = domain.hosts.name else { return [] }
            guard let pins = domain.record else {
                let isUnderPinnedParent = sequence(first: name, next: \.parent).contains(
                    where: covering.contains)
                guard isUnderPinnedParent else { return [] }
                return key(domain.name, element("dict", flag(TrustKitReader.exclusionKey, true)))
            }
            let includesSubdomains = domain.includesSubdomains && !name.isPublicSuffix
            if includesSubdomains { covering.insert(name) }
            let settings = [
                flag("TSKIncludeSubdomains", true, if: includesSubdomains),
                flag("TSKEnforcePinning", pins.enforce),
                // Otherwise reports would go to TrustKit's vendor.
                flag("TSKDisableDefaultReportUri", true),
                pins.expires.map { key("TSKExpirationDate", [string($0.description)]) } ?? [],
                key("TSKPublicKeyHashes", element("array", pins.any.map { string($0.digest.base64) })),
            ]
            return key(domain.name, element("dict", Array(settings.joined())))
        }
    }

    // Names, dates and base64 hold nothing that XML would need escaped.
    private func string(_ text: String) -> String { "<string>\(text)</string>" }
    private func key(_ name: String, _ value: Lines) -> Lines { ["<key>\(name)</key>"] + value }

    private func flag(_ name: String, _ value: Bool, if isNeeded: Bool = true) -> Lines {
        isNeeded ? key(name, ["<\(value)/>"]) : []
    }

    private func dict(_ name: String, ifAny members: Lines) -> Lines {
        members.isEmpty ? [] : key(name, element("dict", members))
    }
}

/// An XML element around indented lines.
func element(_ name: String, attributes: String = "", _ contents: [String]) -> [String] {
    ["<\(name)\(attributes)>"] + contents.map { "    " + $0 } + ["</\(name)>"]
}

extension PinSet {
    /// For a format with one list that may match anywhere: the list that admits the fewest certificates.
    var asOneList: PinSet {
        PinSet(any: positions.first.map { self[$0] } ?? [], expires: expires, enforce: enforce).sorted
    }
}
