import PKI
import Support

extension PinSet {
    package func hasExpired(at time: Timestamp) -> Bool { expires.map { $0.start <= time } ?? false }

    func expiry(seen path: [Certificate]) -> Finding {
        let day = expires?.description ?? ""
        let state = matches(on: path) == nil ? "; the chain does not match them" : ""
        return Finding(
            kind: .pinsExpired, detail: "the pins expired on \(day) and no longer block\(state)",
            fix: "confirm the pins with the origin's operator, and set a later `expires`", expectedPins: all,
            seenPins: path.map(\.pin))
    }

    /// Why none of the valid paths, of which there is at least one, meets the pins.
    func mismatch(on paths: [[Certificate]], served: [Certificate]) -> Finding {
        let validated = Array(paths.joined()).distinct
        var finding =
            hashingMistake(among: validated, in: unmet(on: paths).flatMap(\.pins)) ?? misplacement(on: paths)
            ?? bystander(in: served, besides: validated)
            ?? Finding(
                kind: .pinMismatch, detail: unmetLists(on: paths),
                fix: "ask the origin's operator whether its keys changed, and only then add the new pin; "
                    + "otherwise someone may be intercepting the connection",
                certificate: validated.first)
        finding.expectedPins = all
        finding.seenPins = validated.map(\.pin).distinct
        return finding
    }

    /// The lists that no path meets, even alone.
    private func unmet(on paths: [[Certificate]]) -> [(name: String, pins: [Pin])] {
        [("leaf", PinSet(leaf: leaf)), ("ca", PinSet(ca: ca)), ("any", PinSet(any: any))]
            .filter { _, list in paths.allSatisfy { list.matches(on: $0) == nil } }.map { ($0, $1.all) }
    }

    private func unmetLists(on paths: [[Certificate]]) -> String {
        let names = unmet(on: paths).map { "`\($0.name)`" }
        if names.isEmpty {
            return "each list of pins is met on some valid path, but no one path meets them all"
        }
        let seen = paths[0].map { "\($0.label) is \($0.pin)" }.joined(separator: ", ")
        return "the chain is valid, but matches none of the \(names.joined(separator: " or ")) pins: \(seen)"
    }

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

    private func misplacement(on paths: [[Certificate]]) -> Finding? {
        for (name, pins) in unmet(on: paths) {
            guard let pinned = paths.joined().first(where: { pins.contains($0.pin) }) else { continue }
            let (holder, list) = name == "leaf" ? ("CA", "ca") : ("leaf", "leaf")
            return Finding(
                kind: .pinMismatch,
                detail:
                    "the pin \(pinned.pin) is listed under `\(name)`, but belongs to the \(holder) \(pinned.label)",
                fix: "move it to `\(list)` or `any`", certificate: pinned)
        }
        return nil
    }

    /// Anyone can append a pinned certificate to a chain, so this is no reason to trust it.
    private func bystander(in served: [Certificate], besides validated: [Certificate]) -> Finding? {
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
