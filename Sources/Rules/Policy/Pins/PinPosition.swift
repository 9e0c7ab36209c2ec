import PKI
import Support
import Trust

/// One of the three lists of a pin set. The raw value is its key in a file.
package enum PinPosition: String, CaseIterable, Sendable {
    case leaf, ca, any
}

extension PinSet {
    package subscript(position: PinPosition) -> [Pin] {
        get {
            switch position {
            case .leaf: leaf
            case .ca: ca
            case .any: any
            }
        }
        set {
            switch position {
            case .leaf: leaf = newValue
            case .ca: ca = newValue
            case .any: any = newValue
            }
        }
    }

    /// Whether a mismatch refuses the connection: the pins are enforced, and have not expired.
    package func blocks(at now: Timestamp) -> Bool { enforce && !hasExpired(at: now) }

    /// The positions that have any pins.
    package var positions: [PinPosition] { PinPosition.allCases.filter { !self[$0].isEmpty } }

    /// The same pins in one fixed order, for comparing.
    package var sorted: PinSet {
        var sorted = self
        for position in positions {
            sorted[position].sort { $0.digest.lexicographicallyPrecedes($1.digest) }
        }
        return sorted
    }
}
