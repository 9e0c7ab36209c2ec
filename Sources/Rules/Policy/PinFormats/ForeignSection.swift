import Addresses
import CPSL
import PKI
import Support

/// A value and the place that states it.
struct Stated<Value> {
    let value: Value
    let place: SourceLine

    init(_ value: Value, at place: SourceLine) {
        self.value = value
        self.place = place
    }

    /// The same value, as that of a rule key.
    func setting(_ key: RuleKey<Value>) -> Stated<SettingValue> where Value: Hashable & Sendable {
        Stated<SettingValue>(SettingValue(key, value), at: place)
    }
}

/// One part of a foreign file, whose entries hide one another instead of merging.
struct ForeignSection {
    let builder: RuleBuilder
    /// The product whose format this is, as messages name it.
    private let platform: String
    private let id: SectionID

    init(builder: RuleBuilder, platform: String) {
        self.builder = builder
        self.platform = platform
        id = builder.newSectionID()
    }

    func add(_ values: [Stated<SettingValue>], for pattern: HostPattern, at place: SourceLine) {
        let statements = values.map { Statement($0.value, at: $0.place, for: pattern, in: id) }
        builder.add(statements, for: pattern, at: place, in: id)
    }

    /// Adds a switch for every host. With `hiddenByEntries`, a host that has an entry in this section escapes it.
    /// `relaxation` describes what the switch loosens, for a warning.
    func addGlobal(_ values: [Stated<SettingValue>], hiddenByEntries: Bool, relaxation: String?) {
        var isInForce = false
        for stated in values {
            let statement = Statement(
                stated.value, at: stated.place, for: nil, in: hiddenByEntries ? id : nil)
            if builder.addGlobal(statement) { isInForce = true }
        }
        guard let relaxation else { return }
        if isInForce {
            builder.warn(
                "\(relaxation) for every host", at: values.first?.place,
                hint: "list the hosts that need it instead, or overrule it under `defaults` in pingate.yaml")
        } else {
            builder.warn(
                "\(relaxation) for every host, but `defaults` overrules it", at: values.first?.place,
                hint: "a host that needs an exception must have an entry of its own")
        }
    }

    /// Warns of something that has no effect on the platform, and so none here.
    func warnIgnored(_ what: String, at place: SourceLine, hint: String? = nil) {
        builder.warn("\(platform) ignores \(what), and so does pingate", at: place, hint: hint)
    }

    /// Nil, with a warning, for a name that the platform would never match.
    func host(_ name: String, isCaseSensitive: Bool, at place: SourceLine) -> HostName? {
        let host = try? HostName(parsing: name)
        let fix: String? =
            if name.contains("*") {
                "remove the wildcard, and turn on the entry's setting for subdomains"
            } else if host == nil {
                "write only the host's name, without a scheme, port, path or spaces"
            } else if name.hasSuffix(".") {
                "remove the final dot"
            } else if isCaseSensitive, host?.address == nil, name != name.lowercased() {
                "write it in lower case"
            } else {
                nil
            }
        if let fix {
            warnIgnored("the entry for \(name.quoted), which matches no host", at: place, hint: fix)
            return nil
        }
        if let host, !name.allSatisfy(\.isASCII) {
            builder.warn(
                "pingate reads \(name.quoted) as \(host), but \(platform) needs that ASCII form", at: place,
                hint: "write \(host)")
        }
        return host
    }
}

extension HostPattern {
    /// The pattern of a foreign entry whose subdomains reach any depth. An address has no subdomains.
    init(_ host: HostName, includingSubdomains: Bool) {
        self.init(includingSubdomains && host.address == nil ? .tree(host) : .exact(host))
    }
}

extension HostName {
    /// Whether unrelated parties register names directly under it, as under `co.uk`.
    package var isPublicSuffix: Bool {
        psl_is_public_suffix2(psl_builtin(), text, PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE) == 1
    }
}

extension Pin {
    /// A foreign file's pin, from what the platform's decoder makes of its text.
    init(foreign text: String, decodedAs digest: [UInt8]?, at place: SourceLine) throws(Problem) {
        if let pin = digest.flatMap(Pin.init(digest:)) {
            self = pin
            return
        }
        var problem = Pin.undecodable(text.trimmed, byteCount: digest?.count).located(at: place)
        if text.trimmed.lowercased().hasPrefix("sha256/") {
            problem.hint = "remove the sha256/ prefix, which this format does not have"
        } else if text.trimmed != text, [UInt8](base64: text.trimmed)?.count == 32 {
            problem.hint = "remove the white space around it"
        }
        throw problem
    }
}
