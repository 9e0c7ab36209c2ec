import Addresses
import Journal
import PKI
import PinLifecycle
import Policy
import Support
import Trust

/// One record, with its chain laid out for drawing.
struct ViolationDetail: JSONRepresentable {
    /// A certificate's part in the chain, as the API names it.
    private enum Role: String {
        case leaf, intermediate, root
        /// Served, but not on the path.
        case unused
    }

    private static let longestPath = 16

    private let record: ViolationRecord
    private let served: [Certificate]
    /// The path from the leaf to the root, completed from the rule's anchors and intermediates, followed
    /// by any served certificates that are not on that path.
    private let links: [Certificate]
    /// How many of `links` are on the path.
    private let pathLength: Int
    private var rule: Rule?
    /// What `pins accept` would do. Nil if the record is of a kind that it does not take.
    private var remedy: Result<ChainRemedy, Problem>?
    private let folder: FilePath

    /// `earlier` are the paths that the host has served and that met its pins.
    init(_ record: ViolationRecord, after earlier: [[Certificate]], under configuration: Configuration) {
        folder = configuration.file.folder
        let violation = record.violation
        self.record = record
        served = violation.chain ?? []
        var known = served
        if let endpoint = violation.endpoint, let chain = violation.chain,
            ChainRemedy.kinds.contains(violation.kind)
        {
            remedy = Result { () throws(Problem) in
                try ChainRemedy(
                    for: chain, refusedAs: violation.kind, at: endpoint, earlier: earlier,
                    under: configuration,
                    at: .now)
            }
        }
        if let endpoint = violation.endpoint, !served.isEmpty {
            let rule = configuration.rules.rule(for: endpoint)
            known += (rule.trust.intermediates + rule.trust.anchors).flatMap(\.certificates)
            self.rule = rule
        }
        var path = Array(served.prefix(1))
        while let top = path.last, !top.isSelfIssued, path.count < Self.longestPath,
            let issuer = known.first(where: { top.namesAsIssuer($0) && !path.contains($0) })
        {
            path.append(issuer)
        }
        links = (path + served).distinct
        pathLength = path.count
    }

    var json: JSON {
        record.json.adding(["links": links.indices.map(link), "snippet": snippet, "remedy": remedyJSON])
    }

    private var remedyJSON: JSON {
        switch remedy {
        case nil: return .null
        case .failure(let problem): return ["obstacle": problem.description, "hint": problem.hint]
        case .success(let remedy):
            // Without the lines around it, since those may hold what the console should not show.
            let patch = remedy.edits.flatMap { $0.patch(in: folder, context: 0) }
            return [
                "command": patch.isEmpty ? nil : "pingate pins accept \(record.id)",
                "patch": String(decoding: patch, as: UTF8.self), "changes": remedy.changes.map(\.text),
                "cautions": remedy.cautions,
            ]
        }
    }

    private func link(at index: Int) -> JSON {
        let certificate = links[index]
        return [
            "role": role(at: index).rawValue, "subject": certificate.subject, "issuer": certificate.issuer,
            "names": certificate.alternativeNames, "not_before": certificate.notBefore,
            "not_after": certificate.notAfter,
            "key": certificate.publicKey?.algorithm.description, "pin": certificate.pin,
            "pinned": isPinned(certificate), "served": served.contains(certificate),
            "fails": fails(at: index), "new": (try? remedy?.get())?.isNew(certificate),
            "pem": certificate.pem,
            "file_name": record.violation.host.map(certificate.fileName),
        ]
    }

    private func role(at index: Int) -> Role {
        if index >= pathLength { return .unused }
        if index == 0 { return .leaf }
        return links[index].isSelfIssued ? .root : .intermediate
    }

    private func isPinned(_ certificate: Certificate) -> Bool {
        record.violation.expectedPins?.contains(certificate.pin) ?? false
    }

    /// Whether the page should mark this certificate as the cause of the violation.
    private func fails(at index: Int) -> Bool {
        guard record.violation.kind == .pinMismatch else {
            return record.failingCertificate.map { served[$0] } == links[index]
        }
        guard index < pathLength, !isPinned(links[index]) else { return false }
        // When a list of pins is not met, every certificate that could have met it is marked.
        let applicableLists: [PinPosition] = index == 0 ? [.leaf, .any] : [.ca, .any]
        return unmetLists.isEmpty || unmetLists.contains(where: applicableLists.contains)
    }

    /// The lists of pins that the path does not meet under today's rules. Empty once the pins are corrected.
    private var unmetLists: [PinPosition] {
        guard let pins = rule?.pins else { return [] }
        return pins.positions.filter { !Array(links.prefix(pathLength)).meets(pins[$0], as: $0) }
    }

    /// The rule's pins as YAML, with a key of this chain added to each list that the chain misses. Nil for
    /// any violation but a pin mismatch, since a pin cannot make an invalid chain pass.
    private var snippet: String? {
        guard record.violation.kind == .pinMismatch, let rule, let pins = rule.pins, !unmetLists.isEmpty
        else { return nil }
        var lines = ["pins:"]
        for list in pins.positions {
            lines += ["  \(list.rawValue):"] + pins[list].map { "    - \"\($0)\"" }
            guard unmetLists.contains(list) else { continue }
            let issuerIndex = min(1, pathLength - 1)
            let added = links[list == .leaf ? 0 : issuerIndex]
            lines += ["    # New: \(added.subject.printable)", "    - \"\(added.pin)\""]
        }
        if let day = pins.expires { lines.append("  expires: \(day)") }
        if !pins.enforce { lines.append("  enforce: false") }
        let head = rule.pattern(of: .pins).map { ["hosts:", "  \($0.json.text):"] } ?? ["defaults:"]
        let indent = String(repeating: "  ", count: head.count)
        let indented = lines.map { indent + $0 }
        return (head + indented).joined(separator: "\n") + "\n"
    }
}
