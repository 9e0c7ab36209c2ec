import Addresses
import PKI
import Support
import Trust

/// A change to a rule, without the hosts that it is about.
struct Clause {
    let effect: Change.Effect
    /// Such as "is no longer pinned".
    let text: String

    init(_ effect: Change.Effect, _ text: String) {
        self.effect = effect
        self.text = text
    }
}

/// The changes to the values of rule keys. Whether one loosens follows from its declaration in `RuleKeys`.
struct SettingChanges {
    /// One statement taking the place of another, in however many regions.
    private struct Replacement: Hashable {
        let setting: Setting
        let old: ObjectIdentifier?
        let new: ObjectIdentifier?
    }

    private(set) var changes: [Change] = []

    /// In the regions that are `describedByAccess`, `AccessChanges` has spoken for its own keys.
    init(in regions: [RegionPair], describedByAccess: Set<Region>, at now: Timestamp) {
        var order: [Replacement] = []
        var affected: [Replacement: [RegionPair]] = [:]
        for pair in regions {
            changes += Self.changeOfDenial(in: pair)
            let isClosed = pair.new.refusesAll(on: pair.region.port)
            let isDescribed = describedByAccess.contains(pair.region)
            // That a host is lost says it all. Its pins going with it is no loosening.
            if isClosed, isDescribed { continue }
            for setting in Setting.allCases where !pair.old.meansTheSame(as: pair.new, in: setting) {
                if isDescribed, AccessChanges.settings.contains(setting) { continue }
                let replacement = Replacement(
                    setting: setting, old: pair.old.statement(of: setting).map(ObjectIdentifier.init),
                    new: pair.new.statement(of: setting).map(ObjectIdentifier.init))
                order.append(replacement)
                affected[replacement, default: []].append(pair)
            }
        }
        for replacement in order.distinct {
            changes += Self.changes(for: replacement, in: affected[replacement] ?? [], at: now)
        }
    }

    private static func changes(for replacement: Replacement, in pairs: [RegionPair], at now: Timestamp)
        -> [Change]
    {
        guard let pair = pairs.first else { return [] }
        let setting = replacement.setting
        let isDormant =
            AccessChanges.settings.contains(setting)
            || pairs.allSatisfy { $0.new.refusesAll(on: $0.region.port) }
        let hosts = subject(of: setting, in: pairs)
        let place = pair.new.place(of: setting) ?? pair.old.place(of: setting)
        return clauses(on: setting, in: pair, at: now).map { clause in
            let remark = isDormant ? ", which changes no caller's access today" : ""
            return Change(
                effect: isDormant ? .alters : clause.effect, key: setting.rawValue,
                text: "\(hosts): \(clause.text)\(remark)", place: place)
        }
    }

    /// The pattern that states the setting, if the change is felt there. The hosts that inherit it go without saying.
    private static func subject(of setting: Setting, in pairs: [RegionPair]) -> String {
        for pattern in [pairs[0].new.pattern(of: setting), pairs[0].old.pattern(of: setting)]
        where pairs.contains(where: { $0.region == Region(under: pattern) }) {
            return pattern?.description ?? "every host, by default"
        }
        return pairs.map(\.label).distinct.listed
    }

    private static func clauses(on setting: Setting, in pair: RegionPair, at now: Timestamp)
        -> [Clause]
    {
        let worded: [Clause] =
            switch setting {
            case .pins: TrustChanges.ofPins(from: pair.old.pins, to: pair.new.pins, at: now)
            case .anchors:
                TrustChanges.ofAnchors(from: pair.old[RuleKeys.anchors], to: pair.new[RuleKeys.anchors])
            default: []
            }
        guard worded.isEmpty else { return worded }
        let before = pair.old.words(for: setting)
        let after = pair.new.words(for: setting)
        let text =
            before == after
            ? "\(setting) is still \(after), but what that stands for has changed"
            : "\(setting) changes from \(before) to \(after)"
        return [Clause(effect(on: setting, from: pair.old, to: pair.new), text)]
    }

    /// A held reload applies only what takes access away. So a value that it would apply at once is stricter,
    /// and one whose reversal it would apply is looser.
    private static func effect(on setting: Setting, from old: Rule, to new: Rule) -> Change.Effect {
        let key = setting.declaration
        if key.isRelaxed(in: old) != key.isRelaxed(in: new) {
            return key.isRelaxed(in: new) ? .loosens : .tightens
        }
        // These two wait in a held reload only because the rules in force may be unable to meet them.
        if setting == .transparency { return new[RuleKeys.transparency] ? .tightens : .loosens }
        if setting == .postQuantum { return new[RuleKeys.postQuantum] ? .tightens : .loosens }
        let stricter = key.value(in: old, restrictedBy: new)
        if stricter.meansTheSame(as: new.value(of: setting)) { return .tightens }
        let takesAway = !stricter.meansTheSame(as: old.value(of: setting))
        let reversalTakesAway = !key.value(in: new, restrictedBy: old).meansTheSame(
            as: new.value(of: setting))
        return takesAway || reversalTakesAway ? .loosens : .alters
    }

    /// A pattern's denial goes further than that of `defaults`, and one of port 80 further than one of the host.
    private static func changeOfDenial(in pair: RegionPair) -> [Change] {
        guard pair.old.action == .deny, pair.new.action == .deny else { return [] }
        func change(isStricter: Bool, denied: String) -> [Change] {
            let text = "\(pair.label): the denial \(isStricter ? "now" : "no longer") covers \(denied)"
            let place = (isStricter ? pair.new : pair.old).place(of: .action)
            return [
                Change(effect: isStricter ? .tightens : .loosens, key: "action", text: text, place: place)
            ]
        }
        if pair.old.actionIsFromPattern != pair.new.actionIsFromPattern {
            let isAddress =
                switch pair.region.hosts {
                case .range: true
                case .exact(let host): host.address != nil
                default: false
                }
            let denied = (isAddress ? "names that resolve to it, and " : "") + "the gateway's own fetches"
            return change(isStricter: pair.new.actionIsFromPattern, denied: denied)
        }
        let namesPort = [pair.old, pair.new].map { $0.pattern(of: .action)?.port != nil }
        guard pair.region.port == 80, namesPort[0] != namesPort[1] else { return [] }
        return change(isStricter: namesPort[1], denied: "requests that would be upgraded to TLS")
    }
}

extension Rule {
    fileprivate func meansTheSame(as other: Rule, in setting: Setting) -> Bool {
        if statement(of: setting) == nil, other.statement(of: setting) == nil { return true }
        return value(of: setting).meansTheSame(as: other.value(of: setting))
    }

    fileprivate func words(for setting: Setting) -> String {
        let value = json(of: setting)
        if case .null = value, [.ports, .callers, .requests].contains(setting) { return "any" }
        return value.words
    }
}

extension SettingValue {
    /// Whether the two are equal, apart from the lines that they are on and any order that does not matter.
    fileprivate func meansTheSame(as other: SettingValue) -> Bool {
        func asSets<Item>(_ key: RuleKey<[Item]>) -> Bool { Set(self[key] ?? []) == Set(other[key] ?? []) }
        switch setting {
        case .headers: return asSets(RuleKeys.headers)
        case .crls: return asSets(RuleKeys.crls)
        case .intermediates: return asSets(RuleKeys.intermediates)
        case .requests:
            let lists = [self, other].map { value in
                (value[RuleKeys.requests] ?? nil)?.entries.map { $0.json.removing("place").text }
            }
            return lists[0] == lists[1]
        case .privateAddresses:
            guard case .within(let own)? = self[RuleKeys.privateAddresses],
                case .within(let theirs)? = other[RuleKeys.privateAddresses]
            else { return self == other }
            return Set(own) == Set(theirs)
        default: return agrees(with: other)
        }
    }
}

extension JSON {
    /// As YAML would have it on one line, without quotes and without what is absent.
    fileprivate var words: String {
        switch self {
        case .null: return "none"
        case .string(let text): return text
        case .array(let items): return "[\(items.map(\.words).joined(separator: ", "))]"
        case .object(let members):
            let stated = members.filter { $0.name != "place" && $0.value.text != "null" }
            return "{\(stated.map { "\($0.name): \($0.value.words)" }.joined(separator: ", "))}"
        default: return text
        }
    }
}
