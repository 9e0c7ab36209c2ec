import PKI
import Support
import Trust

/// Changes to `pins` and `anchors` in words, key by key, since either may loosen and tighten at once.
enum TrustChanges {
    /// A bundle can hold hundreds of certificates.
    private static let namingLimit = 5

    static func ofPins(from old: PinSet?, to new: PinSet?, at now: Timestamp) -> [Clause] {
        guard let old else { return new.map { [ofFirstPins($0, at: now)] } ?? [] }
        guard let new else { return [Clause(.loosens, "is no longer pinned")] }
        var found = PinPosition.allCases.flatMap { ofList($0, from: old[$0], to: new[$0]) }
        if new.enforce, !old.enforce { found.append(Clause(.tightens, "its pins are now enforced")) }
        if old.enforce, !new.enforce { found.append(Clause(.loosens, "its pins are now only reported")) }
        if old.expires != new.expires {
            let endsSooner = (new.expires?.start ?? .distantFuture) < (old.expires?.start ?? .distantFuture)
            let before = old.expires?.description ?? "never"
            let after = new.expires?.description ?? "never"
            found.append(
                Clause(
                    endsSooner ? .loosens : .tightens, "the pins' expiry changes from \(before) to \(after)"))
        }
        return found
    }

    static func ofAnchors(from old: [Anchor], to new: [Anchor]) -> [Clause] {
        let gained = names(in: new, butNotIn: old)
        let lost = names(in: old, butNotIn: new)
        return (gained.isEmpty ? [] : [Clause(.loosens, "its anchors gain \(gained.listed)")])
            + (lost.isEmpty ? [] : [Clause(.tightens, "its anchors lose \(lost.listed)")])
    }

    private static func ofFirstPins(_ pins: PinSet, at now: Timestamp) -> Clause {
        let blocks = pins.blocks(at: now)
        let state = blocks ? "enforced" : (pins.enforce ? "expired" : "report-only")
        let lists = pins.positions.map { "\($0) \(pins[$0].map(\.description).listed)" }
        return Clause(blocks ? .tightens : .alters, "gets \(state) pins: \(lists.joined(separator: "; "))")
    }

    private static func ofList(_ position: PinPosition, from old: [Pin], to new: [Pin]) -> [Clause] {
        if old.isEmpty, new.isEmpty { return [] }
        if old.isEmpty {
            return [Clause(.tightens, "must now meet the \(position) pins \(new.map(\.description).listed)")]
        }
        if new.isEmpty { return [Clause(.loosens, "no longer has to meet any \(position) pins")] }
        let added = new.filter { !old.contains($0) }
        let removed = old.filter { !new.contains($0) }
        return added.map { Clause(.loosens, "accepts the new \(position) pin \($0)") }
            + removed.map { Clause(.tightens, "no longer accepts the \(position) pin \($0)") }
    }

    private static func names(in anchors: [Anchor], butNotIn others: [Anchor]) -> [String] {
        let known = Set(others.flatMap(\.ownCertificates))
        let certificates = anchors.flatMap(\.ownCertificates).distinct.filter { !known.contains($0) }
        var names = anchors.contains(.system) && !others.contains(.system) ? ["the system's roots"] : []
        names += certificates.prefix(namingLimit).map { "\($0.subject.quoted) (\($0.pin))" }
        if certificates.count > namingLimit { names.append("\(certificates.count - namingLimit) more") }
        return names
    }
}

extension Anchor {
    /// Empty for the system's roots.
    fileprivate var ownCertificates: [Certificate] {
        if case .file(let loaded) = self { loaded.contents.certificates } else { [] }
    }
}
