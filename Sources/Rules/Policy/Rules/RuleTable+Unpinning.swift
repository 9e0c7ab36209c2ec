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
        let reachable = regionsWithOtherPins(than: old).filter { !refusesAll(in: $0) }
        var unpinned = reachable.compactMap { unpinning(of: $0, since: old, at: now) }
        if let remembered = former.table {
            let reopened = Self.regions(affecting: [.pins, .action, .ports], in: [remembered, old, self])
                .filter { old.refusesAll(in: $0) && !refusesAll(in: $0) }
            unpinned += reopened.compactMap { unpinning(of: $0, since: remembered, at: now) }
        }
        return unpinned.distinct
    }

    /// The regions whose pins may differ between the two tables.
    func regionsWithOtherPins(than old: RuleTable) -> [Region] {
        // No wider pattern can change the pins of a host that states its own. Most of a large table is like that.
        func isUnchanged(_ pattern: HostPattern) -> Bool {
            guard case .exact = pattern.hosts, pattern.port == nil, let pins = index[pattern]?.pins else {
                return false
            }
            return pins == old.index[pattern]?.pins
        }
        return Self.regions(affecting: [.pins, .action, .ports], in: [old, self], skipping: isUnchanged)
    }

    func refusesAll(in region: Region) -> Bool { rule(for: region).refusesAll(on: region.port) }

    /// Nil if `old` enforced no pins in the region, if this table still does, or if it lifts them on purpose.
    func unpinning(of region: Region, since old: RuleTable, at now: Timestamp) -> Unpinning? {
        guard let before = old.rule(for: region).statement(of: .pins),
            let oldPins = before.value.pins, oldPins.blocks(at: now)
        else { return nil }
        let after = rule(for: region).statement(of: .pins)
        if let after, after.value.liftsPins, !old.liftsPins(under: after.pattern) { return nil }
        guard let cause = Unpinning.Cause(from: oldPins, to: after?.value.pins, at: now) else { return nil }
        return Unpinning(pattern: before.pattern, place: before.place, cause: cause)
    }

    /// What the pattern itself says about pins. A nil pattern stands for `defaults`.
    func pinStatement(for pattern: HostPattern?) -> Statement? {
        let stated = if let pattern { index[pattern]?.statements ?? [] } else { fallbacks }
        return stated.first { $0.value.setting == .pins }
    }

    private func liftsPins(under pattern: HostPattern?) -> Bool {
        pinStatement(for: pattern)?.value.liftsPins == true
    }
}

extension Unpinning.Cause {
    /// Nil if `new` is enforced as fully as `old` was.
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
