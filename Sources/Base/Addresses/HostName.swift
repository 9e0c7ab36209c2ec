// Addresses parses the ways of naming a peer into values with one spelling each, so that no other spelling
// can get past a rule.
//
// `HostName` is a DNS name or an `IPAddress`, and `Endpoint` adds a port. `SocketAddress` is what can be
// dialled or bound, and `IPRange` is a CIDR range.

import CIDN2
import Support

/// A DNS name or an IP address in its one canonical spelling: lower-case ASCII, no final dot, no brackets.
package struct HostName: Hashable, Comparable, Sendable, JSONString {
    package let text: String
    package let address: IPAddress?

    package init(_ address: IPAddress) {
        text = address.description
        self.address = address
    }

    /// Takes any letter case, international names, a final dot, and IPv6 with or without brackets.
    package init(parsing written: some StringProtocol) throws(Problem) {
        func invalid(_ reason: String) -> Problem {
            Problem(
                "\(String(written).quoted) is not a host name: \(reason)",
                hint: "write a name such as api.bank.example, or an IP address")
        }
        guard written.utf8.count <= 1024 else { throw invalid("it is too long") }
        if written.hasPrefix("[") {
            guard written.hasSuffix("]"), written.contains(":"),
                let address = IPAddress(written.dropFirst().dropLast())
            else { throw invalid("brackets are only for IPv6 addresses") }
            self.init(address)
            return
        }
        guard var name = Self.ascii(String(written)) else {
            throw invalid("it is not a valid international name")
        }
        if name.hasSuffix(".") { name.removeLast() }
        if let address = IPAddress(name) {
            self.init(address)
        } else if let fault = Self.fault(in: name) {
            throw invalid(fault)
        } else {
            self.init(canonical: name)
        }
    }

    private init(canonical name: String) {
        text = name
        address = nil
    }

    /// The name without its first label; nil for an address or a single label.
    package var parent: HostName? {
        guard address == nil, let dot = text.utf8.firstIndex(of: UInt8(ascii: ".")) else { return nil }
        return HostName(canonical: String(text[text.utf8.index(after: dot)...]))
    }

    package var description: String { text }

    /// The spelling for a URL or before a port, where an IPv6 address takes brackets.
    package var bracketed: String { address?.isV4 == false ? "[\(text)]" : text }

    package static func < (left: Self, right: Self) -> Bool { left.text < right.text }

    /// The name in lower case, with international labels in Punycode. Nil if they cannot be converted.
    private static func ascii(_ name: String) -> String? {
        if name.utf8.allSatisfy({ $0 < 0x80 }) { return name.lowercased() }
        var converted: UnsafeMutablePointer<CChar>?
        defer { idn2_free(converted) }
        let flags = Int32(IDN2_NFC_INPUT.rawValue | IDN2_NONTRANSITIONAL.rawValue)
        guard !name.utf8.contains(0), idn2_to_ascii_8z(name, &converted, flags) == IDN2_OK.rawValue
        else { return nil }
        return converted.map { String(cString: $0).lowercased() }
    }

    private static func fault(in name: String) -> String? {
        let labels = name.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
        if let stray = name.unicodeScalars.first(where: { !isNameCharacter($0) }) {
            return "it contains \(String(stray).quoted)"
        }
        if name.isEmpty { return "it is empty" }
        if labels.contains(where: \.isEmpty) { return "it has an empty label" }
        if name.utf8.count > 253 || labels.contains(where: { $0.count > 63 }) { return "it is too long" }
        // Resolvers read 127.1 and 0x7f000001 as addresses, which would dodge the rules for those.
        guard let last = labels.last else { return nil }
        let isHex = last.starts(with: "0x".utf8) && last.dropFirst(2).allSatisfy { $0.hexDigitValue != nil }
        return isHex || last.allSatisfy(\.isASCIIDigit) ? "it ends in a number, but is not an address" : nil
    }

    private static func isNameCharacter(_ scalar: Unicode.Scalar) -> Bool {
        switch scalar {
        case "a"..."z", "0"..."9", "-", "_", ".": true
        default: false
        }
    }
}
