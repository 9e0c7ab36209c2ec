import Support

/// The two schemes that sign a line for each part of a request.
///
/// No message has two shapes, since each begins differently: these with a field's name and with a quote, a
/// token with its header in Base64, and the handshakes of TLS 1.2 and 1.3 with the byte 1 and with spaces.
extension KeyUse.Components {
    private static let sizeLimit = 256 << 10

    /// draft-cavage: `name: value` lines.
    func admitCavageString(_ message: [UInt8]) -> Bool {
        Self.lines(of: message).map { admits($0.map(\.name)) } ?? false
    }

    /// RFC 9421, section 2.5: `"name": value` lines, and last the parameters, which list the same names.
    func admitSignatureBase(_ message: [UInt8], createdBy latest: Timestamp) -> Bool {
        guard var lines = Self.lines(of: message), let last = lines.popLast(),
            last.name == "\"@signature-params\""
        else { return false }
        let quoted = lines.map(\.name)
        let names = quoted.map { String($0.dropFirst().dropLast()) }
        let opening = "(\(quoted.joined(separator: " ")));created=".utf8
        guard quoted == names.map({ "\"\($0)\"" }), admits(names), last.value.starts(with: opening) else {
            return false
        }
        let parameters = last.value.dropFirst(opening.count).split(separator: UInt8(ascii: ";"))
        // Of a parameter that is given twice, a verifier takes the later.
        guard let digits = parameters.first,
            let created = Int(digits: String(decoding: digits, as: UTF8.self)),
            !parameters.contains(where: { $0.drop { $0 == 0x20 }.starts(with: "created=".utf8) })
        else { return false }
        return created <= latest.seconds
    }

    private func admits(_ names: [String]) -> Bool {
        guard !required.isEmpty, names.starts(with: required) else { return false }
        return names.dropFirst(required.count).allSatisfy { name in
            optional.contains { $0.hasSuffix("*") ? name.hasPrefix($0.dropLast()) : name == $0 }
        }
    }

    /// Nil unless each line is a name, a colon, a space and a value that a header could have.
    private static func lines(of message: [UInt8]) -> [(name: String, value: ArraySlice<UInt8>)]? {
        guard message.count <= sizeLimit else { return nil }
        var lines: [(name: String, value: ArraySlice<UInt8>)] = []
        for line in message.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false) {
            let name = line.prefix { (0x21..<0x7F).contains($0) && $0 != UInt8(ascii: ":") }
            let rest = line.dropFirst(name.count)
            guard rest.starts(with: ": ".utf8), rest.allSatisfy({ $0 >= 0x20 || $0 == 0x09 }) else {
                return nil
            }
            lines.append((String(decoding: name, as: UTF8.self), rest.dropFirst(2)))
        }
        return lines
    }
}
