import Support

/// A CIDR range. IPv4 and IPv6 ranges never contain each other's addresses.
package struct IPRange: Hashable, Sendable, JSONString {
    package let base: IPAddress
    /// Counted within the family: 0 to 32 for IPv4.
    package let prefixLength: Int

    /// The range of that length around `address`.
    package init?(around address: IPAddress, prefixLength: Int) {
        let hostBits = (address.isV4 ? 32 : 128) - prefixLength
        guard prefixLength >= 0, hostBits >= 0 else { return nil }
        base = IPAddress(bits: (address.bits >> hostBits) << hostBits)
        self.prefixLength = prefixLength
    }

    /// `ADDRESS/LENGTH`, or one address.
    package init?(_ text: some StringProtocol) {
        let parts = text.split(separator: "/", omittingEmptySubsequences: false)
        guard parts.count <= 2, let address = IPAddress(parts[0]) else { return nil }
        let writtenWidth = parts[0].contains(":") ? 128 : 32
        guard let length = parts.count == 2 ? Int(digits: parts[1]) : writtenWidth else { return nil }
        self.init(around: address, prefixLength: address.isV4 ? length - (writtenWidth - 32) : length)
    }

    package func contains(_ address: IPAddress) -> Bool {
        address.isV4 == base.isV4 && IPRange(around: address, prefixLength: prefixLength) == self
    }

    package var description: String { "\(base)/\(prefixLength)" }
}
