import Support

/// One difference in meaning between two configurations.
package struct Change: Hashable, Sendable {
    /// In the order in which a reviewer should read them.
    package enum Effect: String, CaseIterable, Sendable {
        case loosens
        /// It replaces one thing with another, or its direction cannot be told.
        case alters
        case tightens
    }

    package let effect: Effect
    /// The key of a rule, or the top-level key, that it is about.
    package let key: String
    /// One sentence, without a full stop.
    package let text: String
    /// Where the new files say so, or else where the old ones did.
    package let place: SourceLine?
}

/// What changes when one configuration replaces another, and what it takes for that to happen.
///
/// No key has to be listed here to be compared. `SettingChanges` goes through every `Setting`, and
/// `SectionChanges` through every top-level key. `AccessChanges` words those that say who may do what.
package struct ConfigurationDiff {
    /// The loosest first.
    package let changes: [Change]
    package let keysNeedingRestart: [String]
    /// The pins whose removal a running gateway holds back until SIGHUP.
    package let unpinned: [Unpinning]
    /// Such as "the identity payments". Empty unless the key agent runs by itself.
    package let itemsNeedingAgentReload: [String]

    package init(from old: Configuration, to new: Configuration, at now: Timestamp = .now) throws(Problem) {
        let regions = RegionPair.all(from: old, to: new)
        let access = AccessChanges(from: old, to: new, in: regions)
        let settings = SettingChanges(in: regions, describedByAccess: access.changedRegions, at: now)
        let shifts = CallerShifts(old: old.callers, new: new.callers)
        let sections = try SectionChanges(from: old, to: new)
        let all = (access.changes + shifts.changes + settings.changes + sections.changes).distinct
        changes = Change.Effect.allCases.flatMap { effect in all.filter { $0.effect == effect } }
        // A running gateway takes a file that has become blank for a half-written one.
        let isEmptied = new.isBlank && !old.isBlank && !changes.isEmpty
        keysNeedingRestart = new.keysNeedingRestart(since: old) + (isEmptied ? ["an empty file"] : [])
        unpinned = new.rules.hostsUnpinned(since: old.rules, at: now)
        itemsNeedingAgentReload = new.itemsNeedingAgentReload(since: old)
    }
}

extension [String] {
    /// `a`, `a and b`, `a, b and c`.
    package var listed: String {
        guard count > 1, let last else { return joined() }
        return dropLast().joined(separator: ", ") + " and " + last
    }
}
