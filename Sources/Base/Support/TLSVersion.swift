/// The raw value is the number on the wire.
package enum TLSVersion: UInt16, CaseIterable, Comparable, Sendable, JSONString {
    case tls10 = 0x0301
    case tls11 = 0x0302
    case tls12 = 0x0303
    case tls13 = 0x0304

    /// `1.0` to `1.3`.
    package var description: String { "1.\(rawValue - 0x0301)" }

    package static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}
