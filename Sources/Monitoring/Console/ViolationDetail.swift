import Addresses
import Journal
import PKI
import Policy
import Support
import Trust

/// One record, with its chain laid out for drawing.
struct ViolationDetail: JSONRepresentable {
    private let record: ViolationRecord
    private let served: [Certificate]
    /// From the leaf to the root, with an anchor that was not served, and then any served in vain.
    private let links: [Certificate]
    private let pathLength: Int
    private var rule: Rule?

    init(_ record: ViolationRecord, under configuration: Configuration) {
        let violation = record.violation
        (self.record, served) = (record, violation.chain ?? [])
        var known = served
        if let host = violation.host, let port = violation.port, !served.isEmpty {
            let rule = configuration.rules.rule(for: Endpoint(host: host, port: port))
            known += (rule.trust.intermediates + rule.trust.anchors).flatMap(\.certificates)
            self.rule = rule
        }
        var path = Array(served.prefix(1))
        while let top = path.last, !top.isSelfIssued, path.count < 16,
            let issuer = known.first(where: { top.namesAsIssuer($0) && !path.contains($0) })
        {
            path.append(issuer)
        }
        (links, pathLength) = ((path + served).distinct, path.count)
    }

    var json: JSON { record.json.adding(["links": links.indices.map(link), "snippet": snippet]) }

    private func link(at index: Int) -> JSON {
        let (certificate, expected) = (links[index], record.violation.expectedPins ?? [])
        let role =
            index >= pathLength
            ? "unused" : index == 0 ? "leaf" : certificate.isSelfIssued ? "root" : "intermediate"
        return [
            "role": role, "subject": certificate.subject, "issuer": certificate.issuer,
            "names": certificate.alternativeNames, "not_before": certificate.notBefore,
            "not_after": certificate.notAfter,
            "key": certificate.publicKey?.algorithm.description, "pin": certificate.pin,
            "pinned": expected.contains(certificate.pin), "served": served.contains(certificate),
            "fails": fails(at: index),
        ]
    }

    private func fails(at index: Int) -> Bool {
        guard record.violation.kind == .pinMismatch else {
            return record.failingCertificate.map { served[$0] } == links[index]
        }
        // A list is missed by every link that could have met it.
        let reach: [PinPosition] = index == 0 ? [.leaf, .any] : [.ca, .any]
        let isBlamed = unmetLists.isEmpty || unmetLists.contains(where: reach.contains)
        return index < pathLength && isBlamed
            && record.violation.expectedPins?.contains(links[index].pin) != true
    }

    /// Under the rules now in force, so none once the pins have been mended.
    private var unmetLists: [PinPosition] {
        guard let pins = rule?.pins else { return [] }
        return pins.positions.filter { !Array(links.prefix(pathLength)).meets(pins[$0], as: $0) }
    }

    /// The rule's pins, with a key of this chain added to each list that it misses. A chain that did not
    /// validate gets none, since pins never make up for that.
    private var snippet: String? {
        guard record.violation.kind == .pinMismatch, let rule, let pins = rule.pins, !unmetLists.isEmpty
        else { return nil }
        var lines = ["pins:"]
        for list in pins.positions {
            lines += ["  \(list.rawValue):"] + pins[list].map { "    - \"\($0)\"" }
            guard unmetLists.contains(list) else { continue }
            let added = links[list == .leaf ? 0 : min(1, pathLength - 1)]
            lines += ["    # New: \(added.subject.printable)", "    - \"\(added.pin)\""]
        }
        if let day = pins.expires { lines.append("  expires: \(day)") }
        if !pins.enforce { lines.append("  enforce: false") }
        let head = rule.pattern(of: .pins).map { ["hosts:", "  \($0.json.text):"] } ?? ["defaults:"]
        return (head + lines.map { String(repeating: "  ", count: head.count) + $0 }).joined(separator: "\n")
            + "\n"
    }
}

extension [Certificate] {
    /// Whether this path has one of the pins where that list looks for it.
    func meets(_ pins: [Pin], as list: PinPosition) -> Bool {
        var alone = PinSet()
        alone[list] = pins
        return alone.matches(on: self) != nil
    }
}
