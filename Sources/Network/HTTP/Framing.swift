import Support

/// How a message's body ends.
package enum Framing: Equatable, Sendable {
    case length(Int)
    case chunked
    case untilClose

    package static var empty: Framing { .length(0) }
}

/// What a head's fields say about its body and its connection.
struct Delimitation {
    /// Nil where no field states one.
    private(set) var framing: Framing?
    private(set) var keepsAlive: Bool

    /// Whatever two parsers could read differently is an error. Fields that `Connection` names are
    /// marked as dropped, except those that frame or address the message.
    init(_ fields: inout Fields, version: HTTPVersion, allowsRepeatedLength: Bool) throws(MessageError) {
        keepsAlive = version == .http11
        var closes = false
        var hopNames: Set<String> = []
        for index in fields.entries.indices {
            let field = fields.entries[index]
            switch field.role {
            case .contentLength:
                let length = Framing.length(try Self.number(field.value, in: fields))
                if framing == length, allowsRepeatedLength {
                    fields.entries[index].role = .dropped
                } else {
                    try state(length)
                }
            case .transferEncoding:
                guard version == .http11, fields.matches(field.value, "chunked") else {
                    throw MessageError("Transfer-Encoding must be exactly chunked, in HTTP/1.1")
                }
                try state(.chunked)
            case .connection where fields.matches(field.value, "keep-alive"):
                keepsAlive = true
            case .connection:
                let options = fields.members(of: field).map { fields.text($0).lowercased() }
                closes = closes || options.contains("close")
                keepsAlive = keepsAlive || options.contains("keep-alive")
                hopNames.formUnion(options)
            default:
                break
            }
        }
        if closes { keepsAlive = false }
        guard !hopNames.isEmpty else { return }
        fields.hopNames = hopNames
        fields.drop(namedIn: hopNames)
    }

    private mutating func state(_ stated: Framing) throws(MessageError) {
        guard framing == nil else {
            throw MessageError(
                "the body's length is given more than once, by Content-Length or Transfer-Encoding")
        }
        framing = stated
    }

    private static func number(_ digits: Range<Int>, in fields: Fields) throws(MessageError) -> Int {
        guard (1...18).contains(digits.count), digits.allSatisfy({ fields.storage[$0].isASCIIDigit }) else {
            throw MessageError("Content-Length is not a number")
        }
        return digits.reduce(0) { $0 * 10 + Int(fields.storage[$1] - 0x30) }
    }
}

extension Framing {
    /// What goes before `count` bytes of body.
    package func writePrefix(forData count: Int, to output: inout ByteBuffer) {
        guard self == .chunked else { return }
        output.append(text: String(count, radix: 16))
        output.append("\r\n")
    }

    package func writeSuffix(to output: inout ByteBuffer) {
        if self == .chunked { output.append("\r\n") }
    }

    package func writeEnd(trailers: Fields?, to output: inout ByteBuffer) {
        guard self == .chunked else { return }
        output.append("0\r\n")
        trailers?.write(to: &output) { $0.role == .ordinary }
        output.append("\r\n")
    }
}
