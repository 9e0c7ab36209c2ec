/// Writes JSON as bytes. A log that has a line for each request writes its members one by one, which allocates
/// nothing. Everything else makes a `JSON` value.
package struct JSONWriter: ~Copyable {
    package var output = ByteBuffer()
    private var hasMember = false

    package init() {}

    package mutating func write(_ value: JSON) {
        switch value {
        case .null: output.append("null")
        case .bool(let isTrue): output.append(isTrue ? "true" : "false")
        case .integer(let number): write(number)
        case .string(let text): write(text)
        case .array(let items):
            output.append("[")
            for (index, item) in items.enumerated() {
                if index > 0 { output.append(",") }
                write(item)
            }
            output.append("]")
        case .object(let members):
            output.append("{")
            for (index, member) in members.enumerated() {
                if index > 0 { output.append(",") }
                write(member.name)
                output.append(":")
                write(member.value)
            }
            output.append("}")
        }
    }

    // MARK: An object on a line of its own

    package mutating func member(_ name: StaticString, _ text: String?) {
        beginMember(name)
        if let text { write(text) } else { output.append("null") }
    }

    package mutating func member(_ name: StaticString, _ number: Int64?) {
        beginMember(name)
        if let number { write(number) } else { output.append("null") }
    }

    package mutating func member(_ name: StaticString, _ texts: [String]) {
        beginMember(name)
        output.append("[")
        for index in texts.indices {
            if index > 0 { output.append(",") }
            write(texts[index])
        }
        output.append("]")
    }

    /// For a string that `spell` writes by itself. It must need no escape.
    package mutating func member(_ name: StaticString, spelledBy spell: (inout ByteBuffer) -> Void) {
        beginMember(name)
        output.append("\"")
        spell(&output)
        output.append("\"")
    }

    /// Call after the line's last member.
    package mutating func endLine() {
        output.append("}\n")
        hasMember = false
    }

    /// The name must need no escape.
    private mutating func beginMember(_ name: StaticString) {
        if hasMember { output.append(",\"") } else { output.append("{\"") }
        hasMember = true
        output.append(name)
        output.append("\":")
    }

    // MARK: Numbers and strings

    private mutating func write(_ number: Int64) {
        if number < 0 { output.append("-") }
        output.append(decimal: number.magnitude)
    }

    private mutating func write(_ text: String) {
        output.append("\"")
        var text = text
        let isPlain = text.withUTF8 { bytes in
            let isPlain = bytes.allSatisfy(Self.needsNoEscape)
            if isPlain { output.append(Bytes(bytes)) }
            return isPlain
        }
        if !isPlain { for scalar in text.unicodeScalars { output.append(text: Self.escaped(scalar)) } }
        output.append("\"")
    }

    private static func needsNoEscape(_ byte: UInt8) -> Bool {
        (0x20..<0x7F).contains(byte) && byte != UInt8(ascii: "\"") && byte != UInt8(ascii: "\\")
    }

    private static func escaped(_ scalar: Unicode.Scalar) -> String {
        switch scalar {
        case "\"", "\\": "\\\(scalar)"
        case "\n": "\\n"
        case _ where scalar.isInvisibleControl:
            scalar.utf16.map { "\\u" + [UInt8($0 >> 8), UInt8($0 & 0xFF)].hex }.joined()
        default: String(scalar)
        }
    }
}
