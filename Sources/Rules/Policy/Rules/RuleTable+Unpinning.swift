import Support
import Trust

/// Pins that a new configuration no longer enforces, although it does not say `pins: none`.
package struct Unpinning: Hashable, Sendable, JSONString {
    package enum Cause: String, Sendable {
        case removed = "its pins are gone"
        case reportOnly = "its pins are now only reported"
        case expired = "its pins have now expired"
        case listDropped = "one of its lists of pins is gone"
    }

    /// The pattern that held the pins; nil for `defaults`.
    package let pattern: HostPattern?
    /// Where the old configuration stated them.
    package let place: SourceLine
    package let cause: Cause

    package var description: String { "\(pattern?.description ?? "defaults") (\(place): \(cause.rawValue))" }
}

extension RuleTable {
    /// What a half-written file could have caused: any host and port that `old` holds to enforced pins and
    /// that this table lets callers reach without them, unless a `pins: none` that `old` lacked is the reason.
    package func hostsUnpinned(
        since old: RuleTable, remembering former: FormerPins = FormerPins(), at now: Timestamp = .now
    ) -> [Unpinning] {
        let unpinned = regionsWithOtherPins(than: old).filter { !refusesAll(in: $0) }
            .compactMap { unpinning(of: $0, since: old, at: now) }
        guard let remembered = former.table else { return unpinned.distinct }
        let reopened = Self.regions(affecting: [.pins, .action, .ports], in: [remembered, old, self])
            .filter { old.refusesAll(in: $0) && !refusesAll(in: $0) }
        return (unpinned + reopened.compactMap { unpinning(of: $0, since: remembered, at: now) }).distinct
    }

    /// The regions whose pins may differ between the two tables.
    func regionsWithOtherPins(than old: RuleTable) -> [Region] {
        // Nothing wider can reach a host whose own pins are as they were, and that is most of a large table.
        func isUnchanged(_ pattern: HostPattern) -> Bool {
            guard case .exact = pattern.hosts, pattern.port == nil, let pins = index[pattern]?.pins else {
                return false
            }
            return pins == old.index[pattern]?.pins
        }
        return Self.regions(affecting: [.pins, .action, .ports], in: [old, self], skipping: isUnchanged)
    }

    func refusesAll(in region: Region) -> Bool {
        let rule = rule(for: region)
        if rule.action == .deny { return true }
        guard let port = region.port, let ports = rule.ports else { return false }
        return !ports.contains(port)
    }

    func unpinning(of region: Region, since old: RuleTable, at now: Timestamp) -> Unpinning? {
        let before = old.rule(for: region)
        guard let pins = before.pins, pins.enforce, !pins.hasExpired(at: now),
            let stated = before.statement(of: .pins)
        else { return nil }
        let after = rule(for: region)
        if after.pins == nil, let lifted = after.statement(of: .pins), !old.liftsPins(lifted.pattern) {
            return nil
        }
        return Unpinning.Cause(from: pins, to: after.pins, at: now).map {
            Unpinning(pattern: stated.pattern, place: stated.place, cause: $0)
        }
    }

    /// What the pattern itself says about pins. A nil pattern stands for `defaults`.
    func pinStatement(for pattern: HostPattern?) -> Statement? {
        (pattern.map { index[$0]?.statements ?? [] } ?? fallbacks).first { $0.value.setting == .pins }
    }

    private func liftsPins(_ pattern: HostPattern?) -> Bool {
        pinStatement(for: pattern)?.value == .pins(nil)
    }
}

extension Unpinning.Cause {
    init?(from old: PinSet, to new: PinSet?, at now: Timestamp) {
        guard let new else {
            self = .removed
            return
        }
        if !new.enforce {
            self = .reportOnly
        } else if new.hasExpired(at: now) {
            self = .expired
        } else if Set(new.positions).isStrictSubset(of: old.positions) {
            self = .listDropped
        } else {
            return nil
        }
    }
}
