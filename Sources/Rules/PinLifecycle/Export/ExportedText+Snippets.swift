import Addresses
import PKI
import Policy
import Support
import Trust

/// Pins as source text for a client, which can only enforce them: report-only and expired pins are left out.
extension ExportedText {
    /// OkHttp has pingate's wildcards, but accepts the pins of every pattern that matches.
    static func okHTTP(_ outline: Outline, at now: Timestamp) -> ExportedText {
        var added = PatternIndex()
        var meaning = PatternIndex()
        var lines = ["CertificatePinner pinner = new CertificatePinner.Builder()"]
        let place = SourceLine(file: "the export")
        for hosts in outline.hosts where hosts.name != nil {
            let pattern = HostPattern(hosts)
            let wider = added.entries(matching: Region(hosts: hosts, port: nil))
            let inherited = wider.flatMap { $0.pins?.any ?? [] }
            let own = enforced(outline.rule(for: hosts), at: now)?.asOneList.any ?? []
            if !Set(own).isSubset(of: inherited) {
                added.set(PatternEntry(pins: PinSet(any: own), at: place), for: pattern)
                lines += own.map { "    .add(\"\(pattern)\", \"\($0)\")" }
            }
            let accepted = (own + inherited).distinct
            if !accepted.isEmpty {
                meaning.set(PatternEntry(pins: PinSet(any: accepted), at: place), for: pattern)
            }
        }
        return ExportedText(
            text: (lines + ["    .build();"]).joined(separator: "\n"), meaning: RuleTable(index: meaning))
    }

    /// curl compares only the leaf's key, so `ca` pins would refuse every connection.
    static func curl(_ outline: Outline, at now: Timestamp) -> ExportedText {
        var meaning = PatternIndex()
        var lines: [String] = []
        let place = SourceLine(file: "the export")
        for region in outline.regions {
            guard let pattern = region.pattern else { continue }
            let rule = outline.rules.rule(for: region)
            let pins = enforced(rule, at: now).map { $0.leaf.isEmpty ? $0.any : $0.leaf } ?? []
            let value = SettingValue(RuleKeys.pins, pins.isEmpty ? nil : PinSet(leaf: pins))
            meaning.set(
                PatternEntry(place: place, statements: [Statement(value, at: place, for: pattern)]),
                for: pattern)
            guard !pins.isEmpty, rule.pattern(of: .pins) == pattern else { continue }
            let joined = pins.map { "sha256//" + $0.digest.base64 }.joined(separator: ";")
            let option = "curl --pinnedpubkey '\(joined)'"
            if case .exact(let host) = pattern.hosts {
                let port = pattern.port.map { ":\($0)" } ?? ""
                lines.append("\(option) 'https://\(host.bracketed)\(port)/'")
            } else {
                lines.append("\(option) \"$url\"  # for \(pattern)")
            }
        }
        return ExportedText(text: lines.joined(separator: "\n"), meaning: RuleTable(index: meaning))
    }

    private static func enforced(_ rule: Rule, at now: Timestamp) -> PinSet? {
        guard let pins = rule.pins, pins.blocks(at: now) else { return nil }
        return pins
    }
}
