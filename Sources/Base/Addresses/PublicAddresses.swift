extension IPAddress {
    /// Whether the address is one of the open internet's, by IANA's special-purpose registries.
    package var isPublic: Bool {
        if let embeddedV4 { return embeddedV4.isPublic }
        guard isV4 || Self.globalUnicast.contains(where: { $0.contains(self) }) else { return false }
        return !Self.specialPurpose.contains { $0.contains(self) }
    }

    /// The IPv4 address that a NAT64 or 6to4 address leads to.
    package var embeddedV4: IPAddress? {
        let isNAT64 = bits >> 32 == 0x0064_FF9B << 64  // 64:ff9b::/96
        if isNAT64 { return IPAddress(bytes: bytes[12...]) }
        let is6to4 = bits >> 112 == 0x2002  // 2002::/16
        if is6to4 { return IPAddress(bytes: bytes[2..<6]) }
        return nil
    }

    private static let globalUnicast: [IPRange] = ["2000::/3"].compactMap { IPRange($0) }

    private static let specialPurpose: [IPRange] = [
        "0.0.0.0/8",  // This network; 0.0.0.0 reaches the local host.
        "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",  // Private.
        "100.64.0.0/10",  // Carrier-grade NAT.
        "127.0.0.0/8",  // Loopback.
        "169.254.0.0/16",  // Link-local, where clouds keep their metadata services.
        "168.63.129.16/32",  // Azure's host agent, though the registries count it as public.
        "192.0.0.0/24", "2001::/23",  // Protocol assignments, Teredo among them.
        "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20",  // Documentation.
        "192.88.99.0/24",  // 6to4 relays.
        "198.18.0.0/15",  // Benchmarking.
        "224.0.0.0/3",  // Multicast, reserved and broadcast.
    ].compactMap { IPRange($0) }
}
