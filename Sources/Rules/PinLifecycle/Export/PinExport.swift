import Policy
import Support
import Trust

/// A rule table's pins and transport policy in another format.
package struct PinExport: Sendable {
    package enum Format: String, CaseIterable, Sendable { case native, plist, android, okhttp, curl }

    /// The settings that a pin file may hold.
    static let settings = [.pins, .anchors, .revocation] + Setting.allCases.filter(\.isUnderTransport)

    package let text: String
    /// Every way in which the text means something other than the rules do.
    package let losses: [Problem]

    /// The losses are not predicted: the text is read back, and compared with the rules for every host.
    package init(_ rules: RuleTable, as format: Format, at now: Timestamp) throws(Problem) {
        let outline = Outline(rules)
        var remarks: [Problem] = []
        let exported: RuleTable
        switch format {
        case .native:
            let file = NativeExport(outline)
            (text, exported, remarks) = (file.text, file.meaning, file.remarks)
        case .plist, .android:
            text = format == .plist ? PlistExport(outline).text : AndroidExport(outline).text
            exported = try RuleTable(pinFile: text, named: "the export")
        case .okhttp, .curl:
            let snippet = format == .okhttp ? SnippetExport.okHTTP(outline, at: now) : .curl(outline, at: now)
            (text, exported) = (snippet.text, snippet.meaning)
        }
        losses = (remarks + Self.differences(from: rules, to: exported, in: format)).distinct
    }

    private static func differences(from rules: RuleTable, to exported: RuleTable, in format: Format)
        -> [Problem]
    {
        var losses: [Problem] = []
        var reported: Set<Problem> = []
        for region in RuleTable.regions(affecting: Set(settings), in: [rules, exported]) {
            let (wanted, got) = (rules.rule(for: region), exported.rule(for: region))
            for setting in settings where !wanted.value(of: setting).agrees(with: got.value(of: setting)) {
                let place = wanted.place(of: setting)
                let effects =
                    setting == .pins
                    ? effects(of: got.pins, insteadOf: wanted.pins) : ["`\(setting)` is not kept"]
                // One statement's loss is told once, however many hosts inherit it.
                for effect in effects
                where place == nil || reported.insert(Problem(effect, at: place)).inserted {
                    losses.append(
                        Problem(
                            "\(format) cannot express the rule for \(region.description): \(effect)",
                            at: place ?? wanted.place))
                }
            }
        }
        return losses
    }

    private static func effects(of got: PinSet?, insteadOf wanted: PinSet?) -> [String] {
        guard let wanted else { return ["it becomes pinned, though the rules leave it unpinned"] }
        guard let got else {
            return ["its \(wanted.enforce ? "" : "report-only ")\(lists(wanted)) pins are left out"]
        }
        var effects: [String] = []
        if got.positions != wanted.positions {
            effects.append("its \(lists(wanted)) pins become \(lists(got)) pins")
        }
        if !Set(got.all).isSubset(of: wanted.all) {
            effects.append("it also accepts the pins of another rule")
        } else if got.positions == wanted.positions,
            got.positions.contains(where: { Set(got[$0]) != Set(wanted[$0]) })
        {
            effects.append("its lists of pins are not the same")
        }
        if got.expires != wanted.expires {
            effects.append("its pins \(got.expires.map { "expire on \($0)" } ?? "never expire")")
        }
        if got.enforce != wanted.enforce {
            effects.append("its pins are \(got.enforce ? "enforced" : "only reported")")
        }
        return effects
    }

    private static func lists(_ pins: PinSet) -> String {
        pins.positions.map { "`\($0)`" }.joined(separator: " and ")
    }
}

extension Region {
    fileprivate var description: String {
        guard case .tree(let root) = hosts else {
            return pattern?.description ?? "hosts that no pattern matches"
        }
        return "names two or more labels below \(root)\(port.map { " on port \($0)" } ?? "")"
    }
}
