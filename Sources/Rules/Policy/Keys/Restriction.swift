import Addresses
import Support
import Trust

/// What a rule key's value is while a reload is held back. The held files may take access away at once, but
/// whatever they grant or replace has to wait, so the result is never looser than the value in force.
struct Restriction<Value: Hashable & Sendable>: Sendable {
    let combine: @Sendable (_ inForce: Value, _ held: Value) -> Value
}

extension Restriction {
    /// The value in force stays until the reload is applied.
    static var waits: Self {
        Self { inForce, _ in inForce }
    }

    /// The held value applies only if it is this one.
    static func prefers(_ stricter: Value) -> Self {
        Self { inForce, held in held == stricter ? held : inForce }
    }

    /// For an enum whose cases run from the loosest to the strictest.
    static func laterCase() -> Self where Value: CaseIterable {
        Self { inForce, held in Array(Value.allCases).last { $0 == inForce || $0 == held } ?? inForce }
    }

    /// For a set of what is allowed, where nil allows everything.
    static func intersection<Element: Sendable>() -> Self where Value == Set<Element>? {
        Self { inForce, held in
            guard let held else { return inForce }
            return inForce?.intersection(held) ?? held
        }
    }

    /// For a list in which each element can only refuse more.
    static func union<Element: Hashable & Sendable>() -> Self where Value == [Element] {
        Self { inForce, held in (inForce + held).distinct }
    }

    /// For a list of what is trusted. The held list applies if it only removes elements.
    static func shorterList<Element: Hashable & Sendable>() -> Self where Value == [Element] {
        Self { inForce, held in
            let onlyRemoves = held.count < inForce.count && held.allSatisfy(inForce.contains)
            return onlyRemoves ? held : inForce
        }
    }
}

extension Restriction<[Anchor]> {
    /// The anchors that both lists have. If they share none, one replaces the other, and that waits.
    static var fewerAnchors: Self {
        Self { inForce, held in
            let onlyRemoves = held.allSatisfy { anchor in inForce.contains(where: anchor.trustsNoMore) }
            if onlyRemoves { return Set(held) == Set(inForce) ? inForce : held }
            let shared = inForce.compactMap { $0.narrowed(to: held) }
            return shared.allSatisfy { $0.pool?.certificates.isEmpty == true } ? inForce : shared
        }
    }
}

extension Anchor {
    fileprivate var pool: CertificatePool? {
        if case .file(let loaded) = self { loaded.contents } else { nil }
    }

    fileprivate func narrowed(to others: [Anchor]) -> Anchor? {
        guard case .file(let own) = self else { return others.contains(.system) ? .system : nil }
        return .file(
            LoadedFile(file: own.file, contents: own.contents.narrowed(to: others.compactMap(\.pool))))
    }

    fileprivate func trustsNoMore(than other: Anchor) -> Bool {
        guard case .file(let own) = self, case .file(let theirs) = other else { return self == other }
        return own.contents.trustsNoMore(than: theirs.contents)
    }
}

extension Restriction<PinSet?> {
    /// The held pins apply if they block, and pass no chain that the pins in force would block.
    static var narrowerPins: Self {
        Self { inForce, held in
            let now = Timestamp.now
            guard let held, held.blocks(at: now) else { return inForce }
            guard let inForce, inForce.blocks(at: now) else { return held }
            let lastsAsLong =
                (held.expires?.start ?? .distantFuture) >= (inForce.expires?.start ?? .distantFuture)
            let narrowsEveryList = inForce.positions.allSatisfy { position in
                !held[position].isEmpty && held[position].allSatisfy(inForce[position].contains)
            }
            return lastsAsLong && narrowsEveryList ? held : inForce
        }
    }
}

extension Restriction<IdentityChoice> {
    /// The identities in force, but only for the callers to which the held rule gives one too.
    static var fewerCallers: Self {
        Self { inForce, held in
            switch (inForce, held) {
            case (.anonymous, _), (_, .anonymous): .anonymous
            case (_, .always): inForce
            case (.always(let name), .byCaller(let kept)): .byCaller(kept.mapValues { _ in name })
            case (.byCaller(let names), .byCaller(let kept)): .byCaller(names.filter { kept[$0.key] != nil })
            }
        }
    }
}

extension Restriction<PrivateAddresses> {
    /// The addresses that both rules allow.
    static var fewerAddresses: Self {
        Self { inForce, held in
            switch (inForce, held) {
            case (.refused, _), (_, .refused): .refused
            case (_, .allowed): inForce
            case (.allowed, _): held
            case (.within(let ranges), .within(let heldRanges)): .within(ranges.overlap(with: heldRanges))
            }
        }
    }
}
