/// A name and a value in a URL's query, or in a body of the same form.
package struct FormField: Hashable, Sendable {
    package let name: String
    package let value: String

    package init(_ name: String, _ value: String) {
        self.name = name
        self.value = value
    }
}

extension [FormField] {
    package init(formEncoded text: some StringProtocol) {
        self = text.utf8.split(separator: UInt8(ascii: "&")).map { pair in
            let name = pair.prefix { $0 != UInt8(ascii: "=") }
            return FormField(Self.decode(name), Self.decode(pair.dropFirst(name.count + 1)))
        }
    }

    package var formEncoded: String {
        map { "\($0.name.percentEncoded)=\($0.value.percentEncoded)" }.joined(separator: "&")
    }

    /// The value of the one field with this name. Nil if there is none, or more than one.
    package subscript(only name: String) -> String? {
        let found = filter { $0.name == name }
        return found.count == 1 ? found[0].value : nil
    }

    private static func decode(_ encoded: some Collection<UInt8>) -> String {
        var decoded: [UInt8] = []
        var rest = encoded[...]
        while let byte = rest.popFirst() {
            let digits = byte == UInt8(ascii: "%") ? rest.prefix(2).compactMap(\.hexDigitValue) : []
            if digits.count == 2 {
                decoded.append(digits[0] << 4 | digits[1])
                rest = rest.dropFirst(2)
            } else {
                decoded.append(byte == UInt8(ascii: "+") ? UInt8(ascii: " ") : byte)
            }
        }
        return String(decoding: decoded, as: UTF8.self)
    }
}

extension String {
    /// Safe in any part of a URL.
    package var percentEncoded: String { utf8.percentEncoded }
}

extension Collection<UInt8> {
    @inlinable package var percentEncoded: String {
        guard !allSatisfy(\.isUnreservedInURL) else { return String(decoding: self, as: UTF8.self) }
        return map { $0.isUnreservedInURL ? String(Unicode.Scalar($0)) : "%" + [$0].hex.uppercased() }
            .joined()
    }
}

extension UInt8 {
    /// RFC 3986, section 2.3.
    @inlinable package var isUnreservedInURL: Bool {
        switch Unicode.Scalar(self) {
        case "a"..."z", "A"..."Z", "0"..."9", "-", ".", "_", "~": true
        default: false
        }
    }
}
