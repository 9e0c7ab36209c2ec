import Addresses
import PKI
import Policy
import Support
import Trust

/// The least change to the files that lets a refused chain pass: a further pin, a further anchor, or both.
package struct ChainRemedy: Sendable {
    /// The kinds of violation that a pin or an anchor can mend.
    package static let kinds: Set<ViolationKind> = [.pinMismatch, .untrustedRoot]

    package static let advice =
        "an interception looks exactly like this, so first confirm the new key with the partner, by another channel"

    package let path: UnpinnedPath
    /// The certificate to pin in each list that the chain misses.
    package let newPins: [(position: PinPosition, certificate: Certificate)]
    /// Empty if the chain passes already. A new file comes before the one that names it.
    package private(set) var edits: [FileEdit] = []
    /// What the edits mean, for every host that they affect.
    package private(set) var changes: [Change] = []
    /// Whether a file in another product's format is among them. Its owner should make that change.
    package private(set) var touchesForeignFile = false
    package private(set) var cautions: [String] = []
    /// The keys that the host was known to have: pinned, trusted, or on a chain that passed.
    private let knownKeys: Set<Pin>

    /// `confirmed` are CAs that the partner gave by another channel. `earlier` are the paths that the endpoint has
    /// served and that met its pins. Throws if the chain has another fault, if it leads to none of `confirmed`,
    /// or if the files cannot be edited safely.
    package init(
        for served: [Certificate], leadingTo confirmed: [Certificate] = [], refusedAs kind: ViolationKind,
        at endpoint: Endpoint, earlier: [[Certificate]], under configuration: Configuration, at now: Timestamp
    ) throws(Problem) {
        let chain = served + confirmed
        let rule = configuration.rules.rule(for: endpoint)
        let path = try Self.acceptablePath(
            of: chain, refusedAs: kind, for: endpoint.host, under: rule, at: now)
        try Self.require(path, toHaveOneOf: confirmed)
        self.path = path
        let pins = rule.pins ?? PinSet()
        let anchor = path.newAnchor == nil ? path.certificates.suffix(1).map(\.pin) : []
        knownKeys = Set(pins.all + earlier.joined().map(\.pin) + anchor)
        let leaves = earlier.compactMap(\.first) + pins.any.flatMap(configuration.certificates(pinnedAs:))
        // Where `any` has pinned the server's own key, pinning its CA would admit far more than before.
        let anyMeansLeaf = leaves.contains { !$0.isAuthority && pins.any.contains($0.pin) }
        newPins = pins.positions.filter { !path.certificates.meets(pins[$0], as: $0) }.map { position in
            let isLeaf =
                position == .leaf || (position == .any && anyMeansLeaf) || path.certificates.count == 1
            return (position, path.certificates[isLeaf ? 0 : 1])
        }
        guard path.newAnchor != nil || !newPins.isEmpty else { return }

        var editor = RuleEditor(of: configuration, for: endpoint)
        if let anchor = path.newAnchor { editor.addAnchor(anchor) }
        editor.addPins(newPins)
        let edited = try verified(editor, for: chain, at: endpoint, replacing: configuration, at: now)
        edits = editor.edits
        touchesForeignFile = editor.touchesForeignFile
        changes = try ConfigurationDiff(from: configuration, to: edited, at: now).changes
        if let anchor = path.newAnchor, !anchor.isSelfIssued {
            cautions.append(
                "the host did not send its root, \(anchor.issuer.quoted), so the CA below that becomes the anchor; "
                    + "to trust the root itself, get it from the partner and give --root FILE")
        }
    }

    /// Whether the certificate's key is one that the host was not known to have.
    package func isNew(_ certificate: Certificate) -> Bool { !knownKeys.contains(certificate.pin) }

    private static func acceptablePath(
        of chain: [Certificate], refusedAs kind: ViolationKind, for host: HostName, under rule: Rule,
        at now: Timestamp
    ) throws(Problem) -> UnpinnedPath {
        guard kinds.contains(kind) else { throw Problem("no pin or anchor can mend \(kind)") }
        let path: UnpinnedPath
        do { path = try UnpinnedPath(of: chain, for: host, under: rule, at: now) } catch {
            throw Problem(
                "the chain is invalid for another reason, \(error.kind): \(error.detail)", hint: error.fix)
        }
        guard let anchor = path.newAnchor else { return path }
        // The gateway had a path then, perhaps through an issuer that it fetched. A new anchor is not the cure.
        let hadPath = kind != .untrustedRoot && !anchor.isSelfIssued
        guard !hadPath, path.certificates.count > 1 || anchor.isSelfIssued else {
            throw Problem(
                "the host did not send the issuer \(anchor.issuer.quoted), so its key is not known",
                hint: "get that certificate from the partner, and give it with --root FILE")
        }
        return path
    }

    /// Otherwise an interceptor's own CA would be accepted in the name of the partner's.
    private static func require(_ path: UnpinnedPath, toHaveOneOf confirmed: [Certificate]) throws(Problem) {
        let keys = Set(path.certificates.map(\.pin))
        guard !confirmed.isEmpty, !confirmed.contains(where: { keys.contains($0.pin) }),
            let top = path.certificates.last
        else { return }
        throw Problem(
            "the chain does not lead to the key of \(confirmed.prefix(3).map(\.subject.quoted).listed), "
                + "but ends at \(top.subject.quoted) (\(top.pin))",
            hint: "if the host leaves out an issuer, add it to the file; "
                + "otherwise this may be an interception, so accept nothing and tell the partner")
    }

    /// The configuration after the edits, provided that the chain then passes and no more is trusted than was meant.
    private func verified(
        _ editor: RuleEditor, for chain: [Certificate], at endpoint: Endpoint, replacing old: Configuration,
        at now: Timestamp
    ) throws(Problem) -> Configuration {
        let rule = old.rules.rule(for: endpoint)
        var wanted = rule.pins
        for (position, certificate) in newPins { wanted?[position].append(certificate.pin) }
        if let edited = try? Configuration.load(old.file, from: editor.sources) {
            let newRule = edited.rules.rule(for: endpoint)
            let verdict = evaluateOffline(
                Evidence(chain: chain.distinct), for: endpoint.host, against: newRule.offlineTrust, at: now)
            // Through a YAML alias, an edit under one host could reach `defaults`.
            let keepsDefaults = [Setting.anchors, .pins].allSatisfy {
                edited.rule(under: nil).value(of: $0) == old.rule(under: nil).value(of: $0)
            }
            if case .success = verdict, keepsDefaults, newRule.pins?.sorted == wanted?.sorted {
                return edited
            }
        }
        var steps = newPins.map {
            "add \($0.certificate.pin) to the `\($0.position)` pins of \(endpoint.host)"
        }
        if let anchor = path.newAnchor {
            steps.append("add \(anchor.subject.quoted), which `pingate probe --save` writes, to its anchors")
        }
        throw Problem(
            "the way that this is written leaves no safe edit to make for you",
            at: rule.place(of: newPins.isEmpty ? .anchors : .pins),
            hint: "confirm the key with the partner, and then \(steps.listed)")
    }
}

extension [Certificate] {
    /// Whether this path has one of `pins` in a position that `list` covers.
    package func meets(_ pins: [Pin], as list: PinPosition) -> Bool {
        var alone = PinSet()
        alone[list] = pins
        return alone.matches(on: self) != nil
    }
}
