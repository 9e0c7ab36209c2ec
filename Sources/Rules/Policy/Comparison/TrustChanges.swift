import PKI
import Support
import Trust

/// Changes to `pins` and `anchors` in words, key by key, since either may loosen and tighten at once.
enum TrustChanges {
    /// A bundle can hold hundreds of certificates.
    private static let namingLimit = 5

    static func ofPins(from old: PinSet?, to new: PinSet?, at now: Timestamp) -> [(Change.Effect, String)] {
        guard let old else {
            guard let new else { return [] }
            let state = new.blocks(at: now) ? "enforced" : (new.enforce ? "expired" : "report-only")
            let lists = new.positions.map { "\($0) \(new[$0].map(\.description).listed)" }
            return [
                (
                    new.blocks(at: now) ? .tightens : .alters,
                    "gets \(state) pins: \(lists.joined(separator: "; "))"
                )
            ]
        }
        guard let new else { return [(.loosens, "is no longer pinned")] }
        var found = PinPosition.allCases.flatMap { ofList($0, from: old[$0], to: new[$0]) }
        if old.enforce != new.enforce {
            found.append(
                new.enforce
                    ? (.tightens, "its pins are now enforced") : (.loosens, "its pins are now only reported"))
        }
        if old.expires != new.expires {
            let endsSooner = (new.expires?.start ?? .distantFuture) < (old.expires?.start ?? .distantFuture)
            let days = [old, new].map { $0.expires?.description ?? "never" }
            found.append(
                (endsSooner ? .loosens : .tightens, "the pins' expiry changes from \(days[0]) to \(days[1])"))
        }
        return found
    }

    static func ofAnchors(from old: [Anchor], to new: [Anchor]) -> [(Change.Effect, String)] {
        let gained = names(in: new, butNotIn: old)
        let lost = names(in: old, butNotIn: new)
        return (gained.isEmpty ? [] : [(.loosens, "its anchors gain \(gained.listed)")])
            + (lost.isEmpty ? [] : [(.tightens, "its anchors lose \(lost.listed)")])
    }

    private static func ofList(_ position: PinPosition, from old: [Pin], to new: [Pin]) -> [(
        Change.Effect, String
    )] {
        if old.isEmpty, new.isEmpty { return [] }
        if old.isEmpty {
            return [(.tightens, "must now meet the \(position) pins \(new.map(\.description).listed)")]
        }
        if new.isEmpty { return [(.loosens, "no longer has to meet any \(position) pins")] }
        return new.filter { !old.contains($0) }.map { (.loosens, "accepts the new \(position) pin \($0)") }
            + old.filter { !new.contains($0) }.map {
                (.tightens, "no longer accepts the \(position) pin \($0)")
            }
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
