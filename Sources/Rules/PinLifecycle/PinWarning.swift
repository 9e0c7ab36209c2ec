import PKI
import Support
import Trust

/// A sign, in a chain that passes today, that its pins will stop it passing.
package enum PinWarning: Equatable, Sendable {
    /// The only certificate that meets one list of pins.
    case onlyMatchExpires(Certificate)
    /// An earlier chain met `former`; today's meets only `current`.
    case movedToBackup(former: Pin, current: Pin)

    package static let notice = Duration.days(30)

    /// `paths` are today's valid ones, and `earlier` those that passed before; all run from leaf to anchor.
    package static func signs(
        in paths: [[Certificate]], pins: PinSet, earlier: [[Certificate]], at now: Timestamp
    ) -> [PinWarning] {
        let lists: [(pins: [Pin], reach: ([Certificate]) -> ArraySlice<Certificate>)] = [
            (pins.leaf, { $0.prefix(1) }), (pins.ca, { $0.dropFirst() }), (pins.any, { $0[...] }),
        ]
        return lists.flatMap { list -> [PinWarning] in
            func matches(_ paths: [[Certificate]]) -> [Certificate] {
                paths.flatMap(list.reach).filter { list.pins.contains($0.pin) }
            }
            let today = matches(paths)
            guard let lasting = today.max(by: { $0.notAfter < $1.notAfter }) else { return [] }
            let former = earlier.map { matches([$0]).map(\.pin) }.first { pins in
                !pins.isEmpty && !today.contains { pins.contains($0.pin) }
            }
            return (lasting.notAfter < now + notice ? [.onlyMatchExpires(lasting)] : [])
                + (former?.first.map { [.movedToBackup(former: $0, current: lasting.pin)] } ?? [])
        }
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
