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
            section.ignore("TSKPinnedDomains outside TSKConfiguration", at: standalone.place)
        }
        let domains = try configuration.map(trustKit.domains) ?? standalone
        addPins(pinnedDomains, and: try domains.map(trustKit.read) ?? PatternIndex(), to: section)
        if top.isEmpty {
            builder.warn(
                "the property list has no NSAppTransportSecurity or TSKConfiguration, so it sets nothing",
                at: SourceLine(file: root.place.file), hint: "check that this is the file you meant")
        }
    }

    private func warnIfMisplaced(_ field: Node.Field, in section: ForeignSection) {
        if (TransportSecurityReader.keys + TransportSecurityReader.domainKeys).contains(field.key) {
            section.ignore(
                "\(field.key) here", at: field.place, hint: "it belongs within NSAppTransportSecurity")
        } else if let meant = field.key.nearest(among: ["NSAppTransportSecurity", "TSKConfiguration"]) {
            section.ignore("the key \(field.key.quoted)", at: field.place, hint: "did you mean \(meant)?")
        }
    }

    /// On a device a connection must satisfy both the system and TrustKit, so where they overlap they are joined.
    private func addPins(_ system: PatternIndex, and trustKit: PatternIndex, to section: ForeignSection) {
        let own = system.patterns + trustKit.patterns
        let overlaps = PatternIndex.regions(of: own, in: []).filter {
            !system.entries(matching: $0).isEmpty && !trustKit.entries(matching: $0).isEmpty
        }
        for pattern in (own + overlaps.compactMap(\.pattern)).distinct {
            let region = Region(hosts: pattern.hosts, port: nil)
            let entries = [system, trustKit].compactMap { $0.entries(matching: region).first }
            let stated = entries.compactMap { entry in entry.pins.map { (pins: $0, place: entry.place) } }
            guard let place = entries.first?.place else { continue }
            var values: [Stated] = stated.prefix(1).map { (.pins($0.pins), $0.place) }
            if stated.count == 2 {
                values = [(.pins(joining(stated[0].pins, stated[1], for: pattern)), place)]
            }
            section.add(values, for: pattern, at: place)
        }
    }

    private func joining(
        _ system: PinSet, _ trustKit: (pins: PinSet, place: SourceLine), for pattern: HostPattern
    )
        -> PinSet
    {
        guard trustKit.pins.enforce, trustKit.pins.expires == nil else {
            builder.warn(
                "only NSPinnedDomains is applied to \(pattern), since TrustKit's pins for it expire or only report",
                at: trustKit.place, hint: "pin the host in one of the two places")
            return system
        }
        return PinSet(leaf: system.leaf, ca: system.ca, any: trustKit.pins.any)
    }
}

extension ForeignSection {
    /// A property list's dict keeps the last of a repeated key.
    func lastOfEach(_ fields: [Node.Field]) -> [Node.Field] {
        var seen: Set<String> = []
        return fields.reversed().filter { field in
            if seen.insert(field.key).inserted { return true }
            ignore("all but the last \(field.key.quoted)", at: field.place, hint: "join them, or remove one")
            return false
        }.reversed()
    }

    func members(of field: Node.Field) -> [Node.Field] {
        if case .map(let fields) = field.value.content { return lastOfEach(fields) }
        ignore(
            "\(field.key.quoted), as it is \(field.value.summary)", at: field.place, hint: "make it a <dict>")
        return []
    }

    /// The known keys of a dict, with a warning for each of the others.
    func dictionary(_ field: Node.Field, known: [String]) -> [String: Node.Field] {
        var found: [String: Node.Field] = [:]
        for member in members(of: field) {
            guard known.contains(member.key) else {
                ignore(
                    "the key \(member.key.quoted) in \(field.key.quoted)", at: member.place,
                    hint: member.key.nearest(among: known).map { "did you mean \($0)?" }
                        ?? "check which dict it belongs in")
                continue
            }
            found[member.key] = member
        }
        return found
    }

    /// Only a real Boolean counts.
    func boolean(_ field: Node.Field?) -> Bool? {
        guard let field else { return nil }
        if case .boolean(let value) = field.value.content { return value }
        ignore(
            "\(field.key), as it is \(field.value.summary) and not a Boolean", at: field.place,
            hint: "write <true/> or <false/>")
        return nil
    }
}
