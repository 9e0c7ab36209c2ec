import Support

/// The first message of a handshake, read from the outside, for connections that the gateway does not
/// terminate or has yet to choose a destination for.
package struct Hello: Equatable, Sendable {
    package enum Sender: UInt8, Sendable {
        case client = 1
        case server = 2
    }

    package struct Malformed: Error {}

    package static let firstByte: UInt8 = 0x16
    /// Room for the largest key shares, within what a channel gathers.
    package static let sizeLimit = 48 << 10
    static let randomLength = 32

    /// Of the records that hold it.
    package let length: Int
    /// The bytes that make this hello unlike any other.
    package private(set) var random: [UInt8] = []
    /// A client's SNI.
    package private(set) var serverName: String?
    /// The version that a server chose; nil if it is none that the gateway knows.
    package private(set) var version: TLSVersion?

    /// Nil until all of it is there. The message may span records.
    package init?(from sender: Sender, in bytes: Bytes) throws(Malformed) {
        var records = Reader(bytes[...])
        var message = [UInt8]()
        while message.count < 4 || message.count < 4 + message[1...3].reduce(0, { $0 << 8 | Int($1) }) {
            guard records.rest.first ?? Self.firstByte == Self.firstByte else { throw Malformed() }
            guard (try? records.take(3)) != nil, let fragment = try? records.vector(2) else {
                guard bytes.count < Self.sizeLimit else { throw Malformed() }
                return nil
            }
            guard !fragment.rest.isEmpty else { throw Malformed() }
            message += fragment.rest
        }
        length = bytes.count - records.rest.count
        var whole = Reader(message[...])
        guard try whole.number(1) == sender.rawValue else { throw Malformed() }
        try read(whole.vector(3), from: sender)
        // A second hello hidden behind the first would reach the origin unread.
        guard sender == .server || whole.rest.isEmpty else { throw Malformed() }
    }

    private mutating func read(_ message: Reader<ArraySlice<UInt8>>, from sender: Sender) throws(Malformed) {
        var body = message
        var chosen = try body.number(2)
        random = Array(try body.take(Self.randomLength))
        _ = try body.vector(1)
        if sender == .client { _ = (try body.vector(2), try body.vector(1)) } else { _ = try body.take(3) }
        var extensions = body.rest.isEmpty ? body : try body.vector(2)
        var seen: Set<Int> = []
        while !extensions.rest.isEmpty {
            let type = try extensions.number(2)
            var content = try extensions.vector(2)
            guard seen.insert(type).inserted else { throw Malformed() }
            if type == 43, sender == .server { chosen = try content.number(2) }
            guard type == 0, sender == .client else { continue }
            // Exactly one name, so that the origin cannot pick another than the one that was checked.
            var names = try content.vector(2)
            let kind = try names.number(1)
            let name = try names.vector(2)
            guard kind == 0, names.rest.isEmpty, content.rest.isEmpty else { throw Malformed() }
            serverName = String(decoding: name.rest, as: UTF8.self)
        }
        guard body.rest.isEmpty else { throw Malformed() }
        if sender == .server { version = TLSVersion(rawValue: UInt16(chosen)) }
    }

    private struct Reader<Part: RandomAccessCollection<UInt8>> where Part.SubSequence == Part {
        var rest: Part

        init(_ bytes: Part) { rest = bytes }

        mutating func take(_ count: Int) throws(Malformed) -> Part {
            guard count <= rest.count else { throw Malformed() }
            defer { rest = rest.dropFirst(count) }
            return rest.prefix(count)
        }

        mutating func number(_ width: Int) throws(Malformed) -> Int {
            try take(width).reduce(0) { $0 << 8 | Int($1) }
        }

        /// Bytes that follow their own length.
        mutating func vector(_ width: Int) throws(Malformed) -> Reader { Reader(try take(number(width))) }
    }
}

extension Alert {
    private static let firstByte: UInt8 = 0x15
    private static let recordLength = 7

    package static let accessDenied = Alert(code: 49)
    package static let protocolVersion = Alert(code: 70)
    package static let unrecognizedName = Alert(code: 112)

    /// Nil unless the bytes begin with a whole alert in the clear.
    package init?(record bytes: Bytes) {
        guard bytes.count >= Self.recordLength, bytes[0] == Self.firstByte else { return nil }
        self.init(code: bytes[Self.recordLength - 1])
    }

    /// A fatal alert in the clear, which a client reads at any time before its keys are set.
    package var record: [UInt8] { [Self.firstByte, 3, 3, 0, 2, 2, code] }
}
