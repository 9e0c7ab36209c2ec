import Support
import Trust

/// The pins that hosts lost while they were denied. Without this memory, a file written in two steps could
/// unpin a host: first by leaving it out under default-deny, and then by allowing it before its pins follow.
package struct FormerPins {
    /// The lost pins, and each `pins: none` that stood beside them. A nil pattern stands for `defaults`.
    private var statements: [HostPattern?: Statement] = [:]

    package init() {}

    /// Call it when `new` takes the place of `old`.
    package mutating func update(from old: RuleTable, to new: RuleTable, at now: Timestamp = .now) {
        statements = statements.filter { !Self.isSuperseded($0.value, by: new, at: now) }
        for region in new.regionsWithOtherPins(than: old) where new.refusesAll(in: region) {
            guard let lost = new.unpinning(of: region, since: old, at: now) else { continue }
            statements[lost.pattern] = old.pinStatement(for: lost.pattern)
        }
        guard statements.values.contains(where: { $0.value.pins != nil }) else {
            statements.removeAll()
            return
        }
        for statement in old.statements
        where statement.value.liftsPins && statements[statement.pattern] == nil {
            statements[statement.pattern] = statement
        }
    }

    /// The remembered statements as rules of their own. Nil when there are none.
    var table: RuleTable? {
        guard !statements.isEmpty else { return nil }
        var index = PatternIndex()
        for case (let pattern?, let statement) in statements {
            index.set(PatternEntry(place: statement.place, statements: [statement]), for: pattern)
        }
        return RuleTable(
            index: index, fallbacks: statements.values.filter { $0.pattern == nil },
            material: TrustMaterial())
    }

    /// Whether the pattern has enforced pins again, or has been given `pins: none`.
    private static func isSuperseded(_ former: Statement, by table: RuleTable, at now: Timestamp) -> Bool {
        guard let pins = former.value.pins, let stated = table.pinStatement(for: former.pattern) else {
            return false
        }
        return stated.value.liftsPins || Unpinning.Cause(from: pins, to: stated.value.pins, at: now) == nil
    }
}
