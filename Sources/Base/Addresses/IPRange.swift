import Support

/// A CIDR range. IPv4 and IPv6 ranges never contain each other's addresses.
package struct IPRange: Hashable, Sendable, JSONString {
    package let base: IPAddress
    /// From 0 to 32 for IPv4, and to 128 for IPv6.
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
        // An IPv4 range may be written in its mapped IPv6 form, whose length also counts the 96-bit prefix.
        let isMapped = address.isV4 && writtenWidth == 128
        self.init(around: address, prefixLength: isMapped ? length - 96 : length)
    }

    package func contains(_ address: IPAddress) -> Bool {
        address.isV4 == base.isV4 && IPRange(around: address, prefixLength: prefixLength) == self
    }

    package var description: String { "\(base)/\(prefixLength)" }
}
