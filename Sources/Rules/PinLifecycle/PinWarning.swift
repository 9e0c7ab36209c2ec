// PinLifecycle helps to change pins without an outage. It judges certificates that it is given, and opens no
// connection.
//
// `PinProposal` drafts pins from the chains that a host has served, `PinDryRun` tries pin files against such
// chains, `PinWarning` finds the signs that pins will soon fail, and `PinExport` writes pins in other formats.
// `FirstRule` drafts a new partner's rule, and `ChainRemedy` the edit that lets a refused chain pass.

import PKI
import Policy
import Support
import Trust

/// A sign, in a chain that passes today, that its pins will stop it passing.
package enum PinWarning: Equatable, Sendable {
    /// The last certificate that matches one list of pins expires soon.
    case onlyMatchExpires(Certificate)
    /// An earlier chain matched `former`, and today's matches only `current`.
    case movedToBackup(former: Pin, current: Pin)

    /// A validated path that a host has served, from the leaf to the anchor.
    package struct SeenPath: Sendable {
        let path: [Certificate]
        let firstSeen: Timestamp

        package init(_ path: [Certificate], firstSeen: Timestamp) {
            self.path = path
            self.firstSeen = firstSeen
        }
    }

    /// How long before a certificate expires the warning starts.
    package static let notice = Duration.days(30)

    /// The paths that were seen before `current` first was. Later ones are left out, because a host that has
    /// gone back to an older chain is on its first pin again.
    package static func paths(before current: [Certificate], in history: [SeenPath]) -> [[Certificate]] {
        let since = history.filter { $0.path == current }.map(\.firstSeen).min() ?? .distantFuture
        return history.filter { $0.firstSeen < since }.map(\.path)
    }

    /// `paths` are today's valid ones, and `earlier` those that passed before. All run from leaf to anchor.
    package static func signs(
        in paths: [[Certificate]], pins: PinSet, earlier: [[Certificate]], at now: Timestamp
    ) -> [PinWarning] {
        var warnings: [PinWarning] = []
        for position in pins.positions {
            let matchesToday = paths.flatMap { pins.matches(at: position, on: $0) }
            guard let longestLived = matchesToday.max(by: { $0.notAfter < $1.notAfter }) else { continue }
            if longestLived.notAfter < now + notice { warnings.append(.onlyMatchExpires(longestLived)) }

            let pinsToday = Set(matchesToday.map(\.pin))
            for path in earlier {
                let pinsThen = pins.matches(at: position, on: path).map(\.pin)
                guard let former = pinsThen.first, pinsToday.isDisjoint(with: pinsThen) else { continue }
                warnings.append(.movedToBackup(former: former, current: longestLived.pin))
                break
            }
        }
        return warnings
    }

    package var name: String {
        switch self {
        case .onlyMatchExpires: "pinned-certificate-expiring"
        case .movedToBackup: "on-backup-pin"
        }
    }

    package var problem: Problem {
        switch self {
        case .onlyMatchExpires(let certificate):
            Problem(
                "the only certificate that matches a pin, \(certificate.subject.quoted), expires on \(certificate.notAfter.day)",
                hint: "ask the partner for the key that will replace it, and add that pin now")
        case .movedToBackup(let former, let current):
            Problem(
                "the host has moved from the pin \(former) onto its backup \(current)",
                hint: "replace the old pin with a new backup before the next rotation")
        }
    }
}

extension PinSet {
    /// The certificates of a path that match the list of pins at this position.
    fileprivate func matches(at position: PinPosition, on path: [Certificate]) -> [Certificate] {
        let eligible: ArraySlice<Certificate> =
            switch position {
            case .leaf: path.prefix(1)
            case .ca: path.dropFirst()
            case .any: path[...]
            }
        return eligible.filter { self[position].contains($0.pin) }
    }
}
