extension Duration {
    private static let units: [(name: String, milliseconds: Int64)] = [
        ("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1),
    ]

    package static func minutes(_ count: Int) -> Duration { .seconds(count * 60) }
    package static func hours(_ count: Int) -> Duration { .seconds(count * 3600) }
    package static func days(_ count: Int) -> Duration { .seconds(count * 86400) }

    /// A whole number and a unit: `250ms`, `30s`, `5m`, `1h`, `7d`.
    package init?(withUnit text: String) {
        let digits = text.prefix(while: \.isNumber)
        let unitName = text.dropFirst(digits.count).trimmed.lowercased()
        guard let count = Int32(digits: digits), let unit = Self.units.first(where: { $0.name == unitName })
        else { return nil }
        self = .milliseconds(Int64(count) * unit.milliseconds)
    }

    /// The form that `init?(withUnit:)` reads, in the largest unit that is exact.
    package var withUnit: String {
        let total = wholeMilliseconds
        guard total != 0, let unit = Self.units.first(where: { total.isMultiple(of: $0.milliseconds) })
        else { return "0s" }
        return "\(total / unit.milliseconds)\(unit.name)"
    }

    package var wholeMilliseconds: Int64 {
        // A millisecond is 2¹⁵ × 5¹⁵ attoseconds. For up to three days this avoids dividing 128 bits.
        let scaled = attoseconds >> 15
        if let narrow = Int64(exactly: scaled), narrow >= 0 { return narrow / 30_517_578_125 }
        let (seconds, fraction) = components
        return seconds * 1000 + fraction / 1_000_000_000_000_000
    }
}
