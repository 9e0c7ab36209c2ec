import PKI
import Support

extension PinSet {
    /// The raw values are the lists' keys in a rule.
    private enum List: String, CaseIterable {
        case leaf, ca, any
    }

    /// The report that the pins are past their date.
    func expiry(seen path: [Certificate], at time: Timestamp) -> Finding {
        let nextYear = (time + .days(365)).day
        let day = expires?.description ?? ""
        let state = matches(on: path) == nil ? "; the chain does not match them" : ""
        return Finding(
            kind: .pinsExpired, detail: "the pins expired on \(day) and no longer block\(state)",
            fix: "confirm the pins with the origin's operator, and set `expires: \(nextYear)` under `pins`",
            expectedPins: all, seenPins: path.map(\.pin))
    }

    /// Why none of the valid paths, of which there is at least one, meets the pins.
    func mismatch(on paths: [[Certificate]], served: [Certificate]) -> Finding {
        let validated = Array(paths.joined()).distinct
        var finding =
            hashingMistake(among: validated, in: unmet(on: paths).flatMap { only($0).all })
            ?? misplacement(on: paths)
            ?? pinnedOffPath(in: served, besides: validated)
            ?? Finding(
                kind: .pinMismatch, detail: unmetLists(on: paths),
                fix: "ask the origin's operator whether its keys changed, and only then add the new pin; "
                    + "otherwise someone may be intercepting the connection",
                certificate: validated.first)
        finding.expectedPins = all
        finding.seenPins = validated.map(\.pin).distinct
        return finding
    }

    private func only(_ list: List) -> PinSet {
        switch list {
        case .leaf: PinSet(leaf: leaf)
        case .ca: PinSet(ca: ca)
        case .any: PinSet(any: any)
        }
    }

    /// The lists that no path meets, even when each list is taken alone.
    private func unmet(on paths: [[Certificate]]) -> [List] {
        List.allCases.filter { list in paths.allSatisfy { only(list).matches(on: $0) == nil } }
    }

    private func unmetLists(on paths: [[Certificate]]) -> String {
        let names = unmet(on: paths).map { "`\($0.rawValue)`" }
        if names.isEmpty {
            return "each list of pins is met on some valid path, but no one path meets them all"
        }
        let seen = paths[0].map { "\($0.label) is \($0.pin)" }.joined(separator: ", ")
        return "the chain is valid, but matches none of the \(names.joined(separator: " or ")) pins: \(seen)"
    }

    /// Finds a pin that was made by hashing the wrong part of a certificate.
    private func hashingMistake(among certificates: [Certificate], in pins: [Pin]) -> Finding? {
        let digests = Set(pins.map(\.digest))
        for certificate in certificates {
            let mistakes = [
                ("whole certificate", certificate.der.sha256), ("bare key", certificate.bareKey.sha256),
            ]
            guard let (part, digest) = mistakes.first(where: { digests.contains($0.1) }) else { continue }
            return Finding(
                kind: .pinMismatch,
                detail: "the pin sha256/\(digest.base64) is the hash of the \(part) of \(certificate.label), "
                    + "but a pin must be the hash of the SubjectPublicKeyInfo (SPKI)",
                fix: "replace it with \(certificate.pin), which `pingate pins hash` prints",
                certificate: certificate)
        }
        return nil
    }

    /// Finds a CA's pin that is listed under `leaf`, or the leaf's pin under `ca`.
    private func misplacement(on paths: [[Certificate]]) -> Finding? {
        for list in unmet(on: paths) {
            let pins = only(list).all
            guard let pinned = paths.joined().first(where: { pins.contains($0.pin) }) else { continue }
            let holder = list == .leaf ? "CA" : "leaf"
            let rightList: List = list == .leaf ? .ca : .leaf
            return Finding(
                kind: .pinMismatch,
                detail:
                    "the pin \(pinned.pin) is listed under `\(list.rawValue)`, but belongs to the \(holder) \(pinned.label)",
                fix: "move it to `\(rightList.rawValue)` or `any`", certificate: pinned)
        }
        return nil
    }

    /// Finds a pinned certificate that was sent but is on no valid path. Anyone can append one to a chain.
    private func pinnedOffPath(in served: [Certificate], besides validated: [Certificate]) -> Finding? {
        let wanted = Set(all).subtracting(validated.map(\.pin))
        guard let pinned = served.first(where: { wanted.contains($0.pin) }) else { return nil }
        return Finding(
            kind: .pinMismatch,
            detail: "the pinned certificate \(pinned.label) was sent, but is on no valid path to an anchor",
            fix: "someone may be intercepting the connection; if the origin's operator confirms the chain, "
                + "pin a key on the validated path",
            certificate: validated.first)
    }
}
