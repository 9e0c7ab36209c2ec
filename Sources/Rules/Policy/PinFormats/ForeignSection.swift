import Addresses
import CPSL
import PKI
import Support

/// A value and the place that states it.
typealias Stated = (value: SettingValue, place: SourceLine)

/// One part of a foreign file, whose entries hide one another instead of merging.
struct ForeignSection {
    let builder: RuleBuilder
    /// As messages name it.
    let platform: String
    let scope: Scope

    init(builder: RuleBuilder, platform: String) {
        self.builder = builder
        self.platform = platform
        scope = builder.newScope()
    }

    func add(_ values: [Stated], for pattern: HostPattern, at place: SourceLine) {
        let statements = values.map { Statement($0.value, at: $0.place, for: pattern, in: scope) }
        builder.add(statements, for: pattern, at: place, in: scope)
    }

    /// Adds a switch for every host, with a warning if it is a `relaxation`.
    func addGlobal(_ values: [Stated], hiddenByEntries: Bool, relaxation: String?) {
        let inForce = values.filter {
            builder.addGlobal(Statement($0.value, at: $0.place, for: nil, in: hiddenByEntries ? scope : nil))
        }
        guard let relaxation else { return }
        builder.warn(
            "\(relaxation) for every host\(inForce.isEmpty ? ", but `defaults` overrules it" : "")",
            at: values.first?.place,
            hint: inForce.isEmpty
                ? "a host that needs an exception must have an entry of its own"
                : "list the hosts that need it instead, or overrule it under `defaults` in pingate.yaml")
    }

    /// Warns of something that has no effect on the platform, and so none here.
    func ignore(_ what: String, at place: SourceLine, hint: String? = nil) {
        builder.warn("\(platform) ignores \(what), and so does pingate", at: place, hint: hint)
    }

    /// Nil, with a warning, for a name that the platform would never match.
    func host(_ name: String, isCaseSensitive: Bool, at place: SourceLine) -> HostName? {
        let host = try? HostName(parsing: name)
        let fault: String? =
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
        if let fault {
            ignore("the entry for \(name.quoted), which matches no host", at: place, hint: fault)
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
    /// An entry that may reach any depth below its name. An address has nothing below it.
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
