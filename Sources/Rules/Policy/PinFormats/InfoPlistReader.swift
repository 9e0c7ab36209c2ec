import Addresses
import Support
import Trust

/// Reads an Info.plist, or a property list that holds only TrustKit's configuration.
struct InfoPlistReader {
    let builder: RuleBuilder

    func read(_ root: Node) throws(Problem) {
        guard case .map(let fields) = root.content else {
            throw root.unexpected("a dict", hint: "give an Info.plist, or TrustKit's configuration")
        }
        let section = ForeignSection(builder: builder, platform: "iOS")
        let relevant = ["NSAppTransportSecurity", "TSKConfiguration", "TSKPinnedDomains"]
        let top = section.lastOfEach(fields.filter { relevant.contains($0.key) })
        for field in fields where !relevant.contains(field.key) { warnIfMisplaced(field, in: section) }

        var pinnedDomains = PatternIndex()
        if let field = top.first(where: { $0.key == "NSAppTransportSecurity" }) {
            let settings = section.dictionary(field, known: TransportSecurityReader.keys)
            TransportSecurityReader(builder: builder).read(settings)
            if let field = settings["NSPinnedDomains"] {
                pinnedDomains = PinnedDomainsReader(section: section).read(field)
            }
        }
        let trustKit = TrustKitReader(builder: builder)
        let configuration = top.first { $0.key == "TSKConfiguration" }
        let standalone = top.first { $0.key == "TSKPinnedDomains" }
        if configuration != nil, let standalone {
            section.warnIgnored("TSKPinnedDomains outside TSKConfiguration", at: standalone.place)
        }
        let domains = try configuration.map(trustKit.domains) ?? standalone
        let trustKitPins = try domains.map(trustKit.read) ?? PatternIndex()
        addPins(pinnedDomains, and: trustKitPins, to: section)
        if top.isEmpty {
            builder.warn(
                "the property list has no NSAppTransportSecurity or TSKConfiguration, so it sets nothing",
                at: SourceLine(file: root.place.file), hint: "check that this is the file you meant")
        }
    }

    private func warnIfMisplaced(_ field: Node.Field, in section: ForeignSection) {
        if (TransportSecurityReader.keys + TransportSecurityReader.domainKeys).contains(field.key) {
            section.warnIgnored(
                "\(field.key) here", at: field.place, hint: "it belongs within NSAppTransportSecurity")
        } else if let meant = field.key.nearest(among: ["NSAppTransportSecurity", "TSKConfiguration"]) {
            section.warnIgnored(
                "the key \(field.key.quoted)", at: field.place, hint: "did you mean \(meant)?")
        }
    }

    /// Adds the pins of NSPinnedDomains (`system`) and of TrustKit.
    /// On a device a connection must satisfy both the system and TrustKit, so where they overlap they are joined.
    private func addPins(_ system: PatternIndex, and trustKit: PatternIndex, to section: ForeignSection) {
        let own = system.patterns + trustKit.patterns
        let overlaps = PatternIndex.regions(of: own, in: []).filter {
            !system.entries(matching: $0).isEmpty && !trustKit.entries(matching: $0).isEmpty
        }
        for pattern in (own + overlaps.compactMap(\.pattern)).distinct {
            let region = Region(hosts: pattern.hosts, port: nil)
            let entries = [system, trustKit].compactMap { $0.entries(matching: region).first }
            guard let place = entries.first?.place else { continue }
            let stated = entries.compactMap { entry in entry.pins.map { Stated($0, at: entry.place) } }
            guard let first = stated.first else {
                // TrustKit excludes this host from its parent's pins.
                section.add([], for: pattern, at: place)
                continue
            }
            let pins = stated.count == 2 ? joining(first.value, with: stated[1], for: pattern) : first.value
            section.add([Stated(SettingValue(RuleKeys.pins, pins), at: first.place)], for: pattern, at: place)
        }
    }

    /// One set of pins has one expiry and one `enforce`, so TrustKit's can join only if they always block.
    private func joining(_ system: PinSet, with trustKit: Stated<PinSet>, for pattern: HostPattern) -> PinSet
    {
        guard trustKit.value.enforce, trustKit.value.expires == nil else {
            builder.warn(
                "only NSPinnedDomains is applied to \(pattern), since TrustKit's pins for it expire or only report",
                at: trustKit.place, hint: "pin the host in one of the two places")
            return system
        }
        return PinSet(leaf: system.leaf, ca: system.ca, any: trustKit.value.any)
    }
}
