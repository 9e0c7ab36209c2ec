import Policy
import Support
import Trust

/// One native pin file that means what all the files do together.
struct NativeExport {
    /// What has been written so far.
    private var index = PatternIndex()
    private var remarks: [Problem] = []
    private var lines: [String] = []

    init(_ outline: Outline) {
        let elsewhere = outline.rules.rule(for: Region(hosts: nil, port: nil))
        for region in outline.regions {
            guard let pattern = region.pattern else { continue }
            let wanted = outline.rules.rule(for: region)
            let written = index.entries(matching: region).flatMap(\.statements)
            let isPatternWritten = written.contains { $0.pattern == pattern }
            let settings = PinExport.settings.filter { setting in
                let inherited =
                    written.first { $0.value.setting == setting }?.value ?? elsewhere.value(of: setting)
                // A foreign entry cancels a wider one by saying nothing, and a native one must state the value.
                if !inherited.agrees(with: wanted.value(of: setting)) { return true }
                return wanted.pattern(of: setting) == pattern && !isPatternWritten
            }
            guard !settings.isEmpty, let place = wanted.place else { continue }
            let statements = settings.map { Statement(wanted.value(of: $0), at: place, for: pattern) }
            index.set(PatternEntry(place: place, statements: statements), for: pattern)
            write(settings, of: wanted, for: pattern)
        }
    }

    var result: ExportedText {
        let text = lines.isEmpty ? "hosts: {}" : (["hosts:"] + lines).joined(separator: "\n")
        return ExportedText(text: text, meaning: RuleTable(index: index), remarks: remarks)
    }

    private mutating func write(_ settings: [Setting], of rule: Rule, for pattern: HostPattern) {
        lines.append("  \(pattern.json.text):")
        for setting in settings where !setting.isUnderTransport {
            switch setting {
            case .pins: write(rule.pins, statedAt: rule.place(of: .pins))
            case .anchors: write(rule[RuleKeys.anchors], statedAt: rule.place(of: .anchors))
            default: lines.append("    \(setting.key): \(rule.json(of: setting).text)")
            }
        }
        let transport = settings.filter(\.isUnderTransport).map {
            "      \($0.key): \(rule.json(of: $0).text)"
        }
        if !transport.isEmpty { lines += ["    transport:"] + transport }
    }

    private mutating func write(_ anchors: [Anchor], statedAt place: SourceLine?) {
        let names = anchors.map { anchor in
            if case .file(let loaded) = anchor { loaded.file.absolute.text } else { anchor.description }
        }
        lines.append("    anchors: \(names.json.text)")
        guard anchors.isEmpty else { return }
        remarks.append(
            Problem(
                "a native file cannot trust nothing", at: place,
                hint: "fill in the empty `anchors` before use"))
    }

    private mutating func write(_ pins: PinSet?, statedAt place: SourceLine?) {
        guard let pins else {
            lines.append("    pins: none")
            return
        }
        lines.append("    pins:")
        for position in pins.positions {
            let real = pins[position].filter { !$0.isPlaceholder }
            let listed = real.isEmpty ? pins[position] : real
            lines.append("      \(position):")
            lines += listed.map { "        - \"\($0)\"" }
            guard real.count < pins[position].count else { continue }
            remarks.append(
                Problem(
                    "a native file cannot hold a placeholder pin", at: place,
                    hint: real.isEmpty ? "replace it with a real pin before use" : "it is left out"))
        }
        if let day = pins.expires { lines.append("      expires: \(day)") }
        if !pins.enforce { lines.append("      enforce: false") }
    }
}
