import Policy
import Support
import Trust

/// A rule table's pins and transport policy in another format.
package struct PinExport: Sendable {
    package enum Format: String, CaseIterable, Sendable { case native, plist, android, okhttp, curl }

    /// The settings that a pin file may hold, with the pins first.
    static let settings = ([.pins] + Setting.allCases.filter(\.isAllowedInPinFile)).distinct

    package let text: String
    /// Every way in which the text means something other than the rules do.
    package let losses: [Problem]

    /// The losses are not predicted: the text is read back, and compared with the rules for every host.
    package init(_ rules: RuleTable, as format: Format, at now: Timestamp) throws(Problem) {
        let outline = Outline(rules)
        let export: ExportedText =
            switch format {
            case .native: NativeExport(outline).result
            case .plist: try ExportedText(pinFile: PlistExport(outline).text)
            case .android: try ExportedText(pinFile: AndroidExport(outline).text)
            case .okhttp: .okHTTP(outline, at: now)
            case .curl: .curl(outline, at: now)
            }
        text = export.text
        losses = (export.remarks + Self.differences(from: rules, to: export.meaning, in: format)).distinct
    }

    private static func differences(from rules: RuleTable, to exported: RuleTable, in format: Format)
        -> [Problem]
    {
        var losses: [Problem] = []
        var reported: Set<Problem> = []
        for region in RuleTable.regions(affecting: Set(settings), in: [rules, exported]) {
            let wanted = rules.rule(for: region)
            let got = exported.rule(for: region)
            for setting in settings where !wanted.value(of: setting).agrees(with: got.value(of: setting)) {
                let place = wanted.place(of: setting)
                let effects =
                    setting == .pins
                    ? effects(of: got.pins, insteadOf: wanted.pins) : ["`\(setting)` is not kept"]
                for effect in effects {
                    // One statement's loss is told once, however many hosts inherit it.
                    let isRepeated = !reported.insert(Problem(effect, at: place)).inserted
                    if place != nil, isRepeated { continue }
                    losses.append(
                        Problem(
                            "\(format) cannot express the rule for \(region.description): \(effect)",
                            at: place ?? wanted.place))
                }
            }
        }
        return losses
    }

    /// How the exported pins differ from those of the rules, in words.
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

/// The text of an export, and the rules that a reader of that text would apply.
struct ExportedText {
    let text: String
    let meaning: RuleTable
    /// Losses that a comparison of the rules would not show.
    var remarks: [Problem] = []
}

extension ExportedText {
    /// For a format that pingate can read, the meaning is found by reading the text.
    fileprivate init(pinFile text: String) throws(Problem) {
        self.init(text: text, meaning: try RuleTable(pinFile: text, named: "the export"))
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
