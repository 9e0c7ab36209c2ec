import Addresses
import PKI
import Support
import Trust

/// Reads network_security_config.xml as a release build for SDK 28 or later does. An entry inherits from
/// the elements around it and then from base-config, never from a parent domain.
struct AndroidReader {
    /// A `<trust-anchors>` element.
    private struct Anchors {
        var anchors: [Anchor] = []
        /// The `overridePins` of each `<certificates>` element.
        var overridesPins: [Bool] = []
        var areOnlySystem = true
        let place: SourceLine

        var setting: Stated<SettingValue> { Stated(anchors, at: place).setting(RuleKeys.anchors) }
    }

    /// What a `<base-config>` or `<domain-config>` says or inherits. Nil where nothing is said.
    private struct Config {
        var cleartext: Stated<Bool>?
        var transparency: Stated<Bool>?
        var anchors: Anchors?
        var pins: Stated<PinSet>?
        var enforcesPins: Bool?
        var reportURIs: [XMLElement] = []
    }

    private static let configChildren = [
        "domain", "pin-set", "trust-anchors", "domain-config", "certificateTransparency", "trustkit-config",
    ]

    private let section: ForeignSection
    private var builder: RuleBuilder { section.builder }

    init(builder: RuleBuilder) { section = ForeignSection(builder: builder, platform: "Android") }

    func read(_ root: XMLElement) throws(Problem) {
        warnOfUnknown(
            in: root, attributes: [], children: ["base-config", "domain-config", "debug-overrides"])
        // A release build does not apply <debug-overrides>, but still refuses a second one.
        _ = try only("debug-overrides", in: root)
        let base = try only("base-config", in: root).map(readBase) ?? Config()
        var seen: [String: SourceLine] = [:]
        readDomainConfigs(in: root, inheriting: Config(), base: base, seen: &seen)
    }

    private func readBase(_ element: XMLElement) throws(Problem) -> Config {
        let forbidden = ["domain", "pin-set", "domain-config"]
        if let stray = element.children.first(where: { forbidden.contains($0.name) }) {
            throw Problem(
                "<\(stray.name)> is not allowed inside <base-config>", at: stray.place,
                hint: "pins and domains belong in a <domain-config> beside <base-config>")
        }
        let base = try config(element, inheriting: Config())
        if let cleartext = base.cleartext {
            section.addGlobal(
                [cleartext.setting(RuleKeys.cleartext)], hiddenByEntries: false,
                relaxation: cleartext.value ? "base-config allows cleartext" : nil)
        }
        if let anchors = base.anchors {
            let relaxes = anchors.anchors.contains { $0 != .system }
            section.addGlobal(
                [anchors.setting], hiddenByEntries: false,
                relaxation: relaxes ? "base-config trusts anchors of its own" : nil)
        }
        section.addGlobal(transparency(of: base, base: Config()), hiddenByEntries: false, relaxation: nil)
        return base
    }

    private func readDomainConfigs(
        in parent: XMLElement, inheriting inherited: Config, base: Config, seen: inout [String: SourceLine]
    ) {
        for element in parent.children where element.name == "domain-config" {
            builder.attempt { () throws(Problem) in
                let config = try config(element, inheriting: inherited)
                let domains = element.children.filter { $0.name == "domain" }
                guard !domains.isEmpty else {
                    throw Problem("<domain-config> has no <domain>", at: element.place, hint: "add one")
                }
                let values = values(of: config, base: base)
                for domain in domains {
                    guard let pattern = try pattern(domain, seen: &seen) else { continue }
                    section.add(values, for: pattern, at: domain.place)
                    for uri in config.reportURIs {
                        builder.addReportAddress(uri.text, as: .trustKit, for: pattern, at: uri.place)
                    }
                }
                readDomainConfigs(in: element, inheriting: config, base: base, seen: &seen)
            }
        }
    }

    private func pattern(_ domain: XMLElement, seen: inout [String: SourceLine]) throws(Problem)
        -> HostPattern?
    {
        warnOfUnknown(in: domain, attributes: ["includeSubdomains"], children: [])
        let name = domain.text.trimmed.lowercased()
        guard !name.isEmpty else { throw Problem("<domain> is empty", at: domain.place, hint: "name a host") }
        if let first = seen.updateValue(domain.place, forKey: name) {
            throw Problem(
                "the domain \(name.quoted) is repeated; it is also at \(first)", at: domain.place,
                hint: "join the two entries")
        }
        return section.host(name, isCaseSensitive: false, at: domain.place).map {
            HostPattern($0, includingSubdomains: boolean("includeSubdomains", of: domain) ?? false)
        }
    }

    /// What base-config says is left to its global switches, so that `defaults` can overrule it.
    private func values(of config: Config, base: Config) -> [Stated<SettingValue>] {
        var values = transparency(of: config, base: base)
        if let cleartext = config.cleartext { values.append(cleartext.setting(RuleKeys.cleartext)) }
        if let anchors = config.anchors { values.append(anchors.setting) }
        if let pins = pins(of: config, base: base) { values.append(pins) }
        return values
    }

    /// Android does not enforce pins on a chain whose anchor has `overridePins`.
    private func pins(of config: Config, base: Config) -> Stated<SettingValue>? {
        guard let stated = config.pins, !stated.value.any.isEmpty else { return nil }
        var pins = stated.value
        let place = stated.place
        let overrides = (config.anchors ?? base.anchors)?.overridesPins ?? []
        pins.enforce = config.enforcesPins ?? true
        if overrides.contains(true), overrides.contains(false) {
            builder.warn(
                "overridePins is set on only some anchors; pingate enforces these pins under all of them",
                at: place, hint: "pin the keys of those anchors too")
        } else if overrides.contains(true) {
            pins.enforce = false
            builder.warn("every anchor has overridePins, so these pins are only reported", at: place)
        }
        return Stated(SettingValue(RuleKeys.pins, pins), at: place)
    }

    /// Android waives Certificate Transparency wherever an app brings anchors of its own.
    private func transparency(of config: Config, base: Config) -> [Stated<SettingValue>] {
        guard builder.hasTransparencyLogs, let stated = config.transparency ?? base.transparency else {
            return []
        }
        let isWaived = (config.anchors ?? base.anchors)?.areOnlySystem == false
        guard config.transparency != nil || isWaived else { return [] }
        return [Stated(stated.value && !isWaived, at: stated.place).setting(RuleKeys.transparency)]
    }

    private func config(_ element: XMLElement, inheriting inherited: Config) throws(Problem) -> Config {
        warnOfUnknown(in: element, attributes: ["cleartextTrafficPermitted"], children: Self.configChildren)
        var config = inherited
        if let isPermitted = boolean("cleartextTrafficPermitted", of: element) {
            config.cleartext = Stated(isPermitted, at: element.place)
        }
        if let pins = try only("pin-set", in: element) {
            config.pins = Stated(try pinSet(pins), at: pins.place)
        }
        if let anchors = try only("trust-anchors", in: element) { config.anchors = try self.anchors(anchors) }
        for child in element.children where child.name == "certificateTransparency" {
            warnOfUnknown(in: child, attributes: ["enabled"], children: [])
            guard let isRequired = boolean("enabled", of: child) else { continue }
            config.transparency = Stated(isRequired, at: child.place)
            guard isRequired, !builder.hasTransparencyLogs else { continue }
            builder.warn(
                "Certificate Transparency is not checked, for lack of a list of logs", at: child.place,
                hint: "set `transparency_logs` in pingate.yaml")
        }
        for child in element.children where child.name == "trustkit-config" {
            config.enforcesPins = enforcesPins(child, inherited: inherited.enforcesPins)
            let stated = child.children.filter { $0.name == "report-uri" }
            if !stated.isEmpty { config.reportURIs = stated }
        }
        return config
    }

    private func enforcesPins(_ element: XMLElement, inherited: Bool?) -> Bool {
        warnOfUnknown(
            in: element, attributes: ["enforcePinning", "disableDefaultReportUri"], children: ["report-uri"])
        if let stated = boolean("enforcePinning", of: element) ?? inherited { return stated }
        builder.warn(
            "TrustKit's enforcePinning is false unless it is set, so these pins are only reported",
            at: element.place, hint: "set enforcePinning to \"true\" or \"false\"")
        return false
    }

    private func pinSet(_ element: XMLElement) throws(Problem) -> PinSet {
        warnOfUnknown(in: element, attributes: ["expiration"], children: ["pin"])
        var set = PinSet(any: try element.children.filter { $0.name == "pin" }.map(pin).distinct)
        if let text = element["expiration"] {
            guard let day = CalendarDay(yearFirst: text) else {
                throw Problem(
                    "\(text.quoted) is not a date", at: element.place, hint: "write it as YYYY-MM-DD")
            }
            set.expires = day
        }
        if set.any.isEmpty {
            builder.warn(
                "this <pin-set> is empty, so it pins nothing", at: element.place, hint: "add a <pin>")
        }
        return set
    }

    private func pin(_ element: XMLElement) throws(Problem) -> Pin {
        warnOfUnknown(in: element, attributes: ["digest"], children: [])
        guard element["digest"]?.uppercased() == "SHA-256" else {
            throw Problem(
                "the pin's digest is \(element["digest"]?.quoted ?? "missing"), and only SHA-256 is accepted",
                at: element.place, hint: "write <pin digest=\"SHA-256\">")
        }
        // Android's decoder skips whatever is not in its alphabet.
        let kept = element.text.filter { $0.isASCII && ($0.isLetter || $0.isNumber || "+/=".contains($0)) }
        return try Pin(foreign: element.text, decodedAs: [UInt8](looseBase64: kept), at: element.place)
    }

    private func anchors(_ element: XMLElement) throws(Problem) -> Anchors {
        warnOfUnknown(in: element, attributes: [], children: ["certificates"])
        var found = Anchors(place: element.place)
        for child in element.children where child.name == "certificates" {
            warnOfUnknown(in: child, attributes: ["src", "overridePins"], children: [])
            if let anchor = try anchor(child) { found.anchors.append(anchor) }
            found.overridesPins.append(boolean("overridePins", of: child) ?? false)
            if child["src"] != "system" { found.areOnlySystem = false }
        }
        return found
    }

    /// Nil, with a warning, for a source that has no certificates here.
    private func anchor(_ element: XMLElement) throws(Problem) -> Anchor? {
        let source = element["src"] ?? ""
        if source == "system" { return .system }
        if source == "user" {
            builder.warn(
                "a server has no user-installed CAs, so src=\"user\" trusts nothing", at: element.place,
                hint: "name the certificate as @raw/NAME instead")
            return nil
        }
        guard source.hasPrefix("@raw/") else {
            throw Problem(
                "\(source.quoted) is not a source of certificates", at: element.place,
                hint: "set src to \"system\" or \"@raw/NAME\"")
        }
        // The configuration is in res/xml, and a resource is a file in res/raw without its extension.
        let folder = element.place.file.folder.resolving("../raw")
        let resource = source.trimmingPrefix("@raw/")
        guard case .folder(let names) = builder.reader.item(at: folder),
            let name = names.first(where: { $0.prefix { $0 != "." } == resource })
        else {
            builder.warn(
                "\(source.quoted) is not in \(folder), so it trusts nothing", at: element.place,
                hint: "copy the app's res/raw folder there")
            return nil
        }
        return .file(try builder.reader.certificates(in: folder.resolving(name), namedAt: element.place))
    }

    /// The one child with this name, if there is one. A second is an error.
    private func only(_ name: String, in parent: XMLElement) throws(Problem) -> XMLElement? {
        let found = parent.children.filter { $0.name == name }
        guard found.count <= 1 else {
            throw Problem("<\(parent.name)> has a second <\(name)>", at: found[1].place, hint: "join the two")
        }
        return found.first
    }

    private func boolean(_ attribute: String, of element: XMLElement) -> Bool? {
        guard let text = element[attribute] else { return nil }
        if let value = Bool(text.trimmed.lowercased()) { return value }
        builder.warn(
            "\(attribute) is \(text.quoted) and not a Boolean, so it is ignored", at: element.place,
            hint: "write \"true\" or \"false\"")
        return nil
    }

    /// Warns of the attributes and children that mean nothing in this element.
    private func warnOfUnknown(in element: XMLElement, attributes: [String], children: [String]) {
        func hint(for name: String, among known: [String]) -> String {
            let bare = String(name.trimmingPrefix("android:"))
            return bare.nearest(among: known).map { "did you mean \($0)?" }
                ?? "check which element it belongs in"
        }
        for (name, _) in element.attributes where !attributes.contains(name) {
            guard !name.hasPrefix("xmlns"), !name.hasPrefix("tools:") else { continue }
            section.warnIgnored(
                "the attribute \(name.quoted) of <\(element.name)>", at: element.place,
                hint: hint(for: name, among: attributes))
        }
        for child in element.children where !children.contains(child.name) {
            section.warnIgnored(
                "the element \(child.name.quoted) inside <\(element.name)>", at: child.place,
                hint: hint(for: child.name, among: children))
        }
    }
}
