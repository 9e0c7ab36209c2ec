// HTTP reads and writes messages, and has no sockets. `RequestHead`, `ResponseHead` and `Fields` are one
// model for both versions. `SectionScanner` and `BodyDecoder` take HTTP/1.1 apart as it arrives, and
// `HTTP2Session` does the same for HTTP/2 around nghttp2. `FieldRepair` mends an untidy response, and
// `LocalResponse` is an answer of the gateway's own.

import Glibc
import Support

/// A message that breaks HTTP's grammar, or a limit.
package struct MessageError: Error, Equatable, Sendable {
    /// One of `MessageLimits`, with its value.
    package enum Limit: Equatable, Sendable {
        case headBytes(Int)
        case fieldCount(Int)
    }

    /// What a request that has this fault is answered with.
    package let status: Int
    package let reason: String
    /// Nil unless the message's fault is its size.
    package let exceededLimit: Limit?

    package init(_ reason: String, status: Int = 400) {
        self.status = status
        self.reason = reason
        exceededLimit = nil
    }

    init(exceeding limit: Limit) {
        status = 431
        exceededLimit = limit
        reason =
            switch limit {
            case .headBytes(let bytes): "the header section is larger than \(bytes) bytes"
            case .fieldCount(let count): "there are more than \(count) header fields"
            }
    }
}

package struct MessageLimits: Equatable, Sendable {
    package let headBytes: Int
    package let fieldCount: Int

    package init(headBytes: Int, fieldCount: Int) {
        self.headBytes = headBytes
        self.fieldCount = fieldCount
    }
}

/// The fields of a head or a trailer section, kept as they arrived so that they can leave the same way.
package struct Fields: Sendable {
    /// The fields that the gateway acts on.
    enum Role: UInt8 {
        case ordinary, host, contentLength, transferEncoding, connection, keepAlive, te, upgrade,
            proxyAuthorization
        /// Meant for this hop only.
        case dropped
    }

    struct Field {
        var role: Role
        let name: Range<Int>
        let value: Range<Int>
        /// The position just after the line's CRLF.
        let lineEnd: Int
    }

    /// The whole head, start line included.
    private(set) var storage: [UInt8]
    var entries: [Field] = []
    /// The names of the fields that came in HTTP/2 with HPACK's never-indexed mark, which a proxy must keep.
    var neverIndexed: [[UInt8]] = []
    /// The names that a head's `Connection` lists, in lower case. Such fields are for this hop only.
    var hopNames: Set<String> = []
    /// A bit for each length that a name has, modulo 64. Most searches are for a field that is absent, and end here.
    private var nameLengths: UInt64 = 0

    /// `section` ends with its empty line; the fields begin at `start`.
    init(_ section: Bytes, from start: Int, limit: Int) throws(MessageError) {
        storage = Array(section)
        entries.reserveCapacity(12)
        var position = start
        while position + 2 < section.count {
            guard entries.count < limit else {
                throw MessageError(exceeding: .fieldCount(limit))
            }
            let field = try Self.field(in: section, at: position)
            entries.append(field)
            nameLengths |= 1 &<< UInt64(field.name.count)
            position = field.lineEnd
        }
    }

    /// An upper bound on the head's size as HTTP/2 counts it: 32 bytes more for each field and pseudo-field.
    package var headerListSize: Int { storage.count + 32 * (entries.count + 6) }

    package func value(named name: String) -> String? {
        guard mayHaveName(ofLength: name.utf8.count) else { return nil }
        return entries.first { matches($0.name, anyCase: name) }.map { text($0.value) }
    }

    /// The fields that some server would take to have one of those names, with values as `losslessText` gives them.
    package func all(alike names: [String]) -> [(name: String, value: String)] {
        guard names.contains(where: { mayHaveName(ofLength: $0.utf8.count) }) else { return [] }
        var found: [(name: String, value: String)] = []
        for field in entries where names.contains(where: { isAlike(field.name, $0) }) {
            found.append((text(field.name), losslessText(field.value)))
        }
        return found
    }

    private func mayHaveName(ofLength length: Int) -> Bool { nameLengths &>> UInt64(length) & 1 == 1 }

    /// Whether a name differs from another only in letter case, or by an underscore for a hyphen. CGI and its
    /// heirs cannot tell such names apart.
    func isAlike(_ name: Range<Int>, _ other: String) -> Bool {
        func folded(_ byte: UInt8) -> UInt8 {
            byte == UInt8(ascii: "_") ? UInt8(ascii: "-") : byte.asciiLowercased
        }
        return name.count == other.utf8.count
            && storage[name].elementsEqual(other.utf8) { folded($0) == folded($1) }
    }

    /// The members of every comma-separated field of that name.
    package func members(ofFieldsNamed lowercase: StaticString) -> [String] {
        var found: [String] = []
        for field in entries where matches(field.name, lowercase) { found += members(of: field).map(text) }
        return found
    }

    /// A copy in which `mask` has overwritten some bytes with others. The fields that frame the message are
    /// left as they are, and so is the start line outside the range `more`.
    package func masked(by mask: ([UInt8]) -> [UInt8], and more: Range<Int> = 0..<0) -> Fields {
        let changed = mask(storage)
        var masked = self
        let lines = entries.filter { $0.role != .contentLength && $0.role != .transferEncoding }
        for range in lines.flatMap({ [$0.name, $0.value] }) + [more] {
            masked.storage[range] = changed[range]
        }
        return masked
    }

    /// WebSocket is the only upgrade that is passed on. After any other, requests could pass unseen.
    var namesWebSocket: Bool { entries.contains { $0.role == .upgrade && matches($0.value, "websocket") } }

    var announcesTrailers: Bool { entries.contains { $0.name.count == 7 && matches($0.name, "trailer") } }

    /// Marks the fields of these names as dropped, except those that frame or address the message.
    mutating func drop(namedIn names: Set<String>) {
        guard !names.isEmpty else { return }
        for index in entries.indices where entries[index].role == .ordinary {
            if names.contains(text(entries[index].name).lowercased()) { entries[index].role = .dropped }
        }
    }

    func text(_ range: Range<Int>) -> String { String(decoding: storage[range], as: UTF8.self) }

    /// As `text`, except that what is not UTF-8 is percent-encoded and not replaced. Some servers read a slash in it.
    func losslessText(_ range: Range<Int>) -> String {
        let bytes = storage[range]
        return String(validating: bytes, as: UTF8.self)
            ?? bytes.map { $0 < 0x80 ? String(Unicode.Scalar($0)) : "%" + [$0].hex }.joined()
    }

    func holds(_ bytes: [UInt8]?, at range: Range<Int>?) -> Bool {
        guard let bytes, let range else { return bytes == nil && range == nil }
        return bytes.count == range.count
            && storage.withUnsafeBytes { text in
                text.baseAddress.map { memcmp($0 + range.lowerBound, bytes, bytes.count) } == 0
            }
    }

    func matches(_ range: Range<Int>, _ lowercase: StaticString) -> Bool {
        storage.withUnsafeBytes { Bytes(rebasing: $0[range]).equalsIgnoringCase(lowercase) }
    }

    func matches(_ range: Range<Int>, anyCase name: String) -> Bool {
        range.count == name.utf8.count
            && storage[range].elementsEqual(name.utf8) { $0.asciiLowercased == $1.asciiLowercased }
    }

    /// The members of a comma-separated value, without the space around them.
    func members(of field: Field) -> [Range<Int>] {
        storage[field.value].split(separator: UInt8(ascii: ",")).compactMap { member in
            guard let first = member.firstIndex(where: { !$0.isBlank }),
                let last = member.lastIndex(where: { !$0.isBlank })
            else { return nil }
            return first..<last + 1
        }
    }

    /// Copies the lines that pass, each exactly as it came.
    func write(to output: inout ByteBuffer, where passes: (Field) -> Bool) {
        storage.withUnsafeBytes { bytes in
            var run = 0..<0
            for field in entries where passes(field) {
                if field.name.lowerBound != run.upperBound {
                    output.append(Bytes(rebasing: bytes[run]))
                    run = field.name
                }
                run = run.lowerBound..<field.lineEnd
            }
            output.append(Bytes(rebasing: bytes[run]))
        }
    }

    private static func field(in bytes: Bytes, at start: Int) throws(MessageError) -> Field {
        let colon = bytes.end(from: start, while: \.isTokenCharacter)
        guard colon > start, bytes[colon] == UInt8(ascii: ":") else {
            throw malformedName(in: bytes.after(start))
        }
        let valueStart = bytes.end(from: colon + 1, while: \.isBlank)
        let lineBreak = bytes.endOfFieldValue(from: valueStart)
        guard bytes.hasLineBreak(at: lineBreak) else {
            let name = Bytes(rebasing: bytes[start..<colon])
            throw MessageError("the value of the field \(name.quotedName) has a control character")
        }
        var valueEnd = lineBreak
        while valueEnd > valueStart, bytes[valueEnd - 1].isBlank { valueEnd -= 1 }
        let value = valueStart..<valueEnd
        return Field(
            role: role(of: Bytes(rebasing: bytes[start..<colon]), value: Bytes(rebasing: bytes[value])),
            name: start..<colon, value: value, lineEnd: lineBreak + 2)
    }

    /// A line without a colon is not repeated, since it may be a part of a secret.
    private static func malformedName(in line: Bytes) -> MessageError {
        if line[0].isBlank { return MessageError("a header line is folded") }
        let end = line.end(from: 0) { $0 != UInt8(ascii: ":") && $0 != 0x0A }
        guard line.has(":", at: end) else { return MessageError("a header line has no colon") }
        return MessageError("the name of the field \(line.first(end).quotedName) is malformed")
    }

    /// Callers tell the gateway's own answers by its name in Proxy-Status, so no peer may put it there.
    private static func namesGateway(_ proxyStatus: Bytes) -> Bool {
        proxyStatus.indices.contains { proxyStatus.after($0).first(7).equalsIgnoringCase("pingate") }
    }

    static func role(of name: Bytes, value: Bytes) -> Role {
        switch name.count {
        case 2 where name.equalsIgnoringCase("te"): .te
        case 4 where name.equalsIgnoringCase("host"): .host
        case 7 where name.equalsIgnoringCase("upgrade"): .upgrade
        case 10 where name.equalsIgnoringCase("connection"): .connection
        case 10 where name.equalsIgnoringCase("keep-alive"): .keepAlive
        case 12 where name.equalsIgnoringCase("proxy-status") && namesGateway(value): .dropped
        case 14 where name.equalsIgnoringCase("content-length"): .contentLength
        case 16 where name.equalsIgnoringCase("proxy-connection"): .connection
        case 17 where name.equalsIgnoringCase("transfer-encoding"): .transferEncoding
        case 18 where name.equalsIgnoringCase("proxy-authenticate"): .dropped
        case 19 where name.equalsIgnoringCase("proxy-authorization"): .proxyAuthorization
        default: .ordinary
        }
    }
}
