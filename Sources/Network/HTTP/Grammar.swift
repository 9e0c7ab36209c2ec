import Support

/// RFC 9110's character classes.
extension UInt8 {
    var isBlank: Bool { self == 0x20 || self == 0x09 }
    var isFieldCharacter: Bool { self >= 0x20 ? self != 0x7F : self == 0x09 }
    var isTargetCharacter: Bool { self > 0x20 && self != 0x7F }
    var asciiLowercased: UInt8 { self &- 0x41 < 26 ? self | 0x20 : self }

    /// Letters, digits and ``!#$%&'*+-.^_`|~``, as a bit for each ASCII code.
    var isTokenCharacter: Bool {
        let bits: UInt64 = self < 64 ? 0x03FF_6CFA_0000_0000 : 0x57FF_FFFF_C7FF_FFFE
        return self < 128 && bits &>> UInt64(self & 63) & 1 == 1
    }
}

extension BidirectionalCollection<UInt8> {
    /// Without the spaces and tabs at either end.
    var withoutBlanks: SubSequence {
        var kept = self[...]
        while kept.first?.isBlank == true { kept = kept.dropFirst() }
        while kept.last?.isBlank == true { kept = kept.dropLast() }
        return kept
    }
}

extension [UInt8] {
    mutating func add(_ literal: StaticString) {
        self += UnsafeBufferPointer(start: literal.utf8Start, count: literal.utf8CodeUnitCount)
    }

    func parsed<Value>(by parse: (Bytes) throws(MessageError) -> Value) throws(MessageError) -> Value {
        try withUnsafeBytes { bytes in Result { () throws(MessageError) in try parse(bytes) } }.get()
    }
}

extension Bytes {
    /// The start of a field's name, for an error's message.
    var quotedName: String { String(decoding: first(64), as: UTF8.self).quoted }

    /// The first position from `start` whose byte is not in the class.
    @inline(__always)
    func end(from start: Int, while belongs: (UInt8) -> Bool) -> Int {
        var position = start
        while position < count, belongs(self[position]) { position += 1 }
        return position
    }

    /// As `end(from:while:)` for field characters, eight bytes at a time while none is a control character.
    func endOfFieldValue(from start: Int) -> Int {
        let ones: UInt64 = 0x0101_0101_0101_0101
        var position = start
        while position + 8 <= count {
            let word = loadUnaligned(fromByteOffset: position, as: UInt64.self).littleEndian
            // Subtracting from each byte sets its top bit, if that was clear, only when the byte was smaller.
            let belowSpace = (word &- ones &* 0x20) & ~word
            let zeroWhereDelete = word ^ (ones &* 0x7F)
            let isDelete = (zeroWhereDelete &- ones) & ~zeroWhereDelete
            let controls = (belowSpace | isDelete) & (ones &* 0x80)
            guard controls == 0 else {
                // A borrow can mark a later byte wrongly, but never an earlier one.
                position += controls.trailingZeroBitCount / 8
                break
            }
            position += 8
        }
        return end(from: position, while: \.isFieldCharacter)
    }

    func hasLineBreak(at position: Int) -> Bool {
        position + 1 < count && self[position] == 0x0D && self[position + 1] == 0x0A
    }

    @inline(__always)
    func equalsIgnoringCase(_ lowercase: StaticString) -> Bool {
        count == lowercase.utf8CodeUnitCount
            && indices.allSatisfy { self[$0].asciiLowercased == lowercase.utf8Start[$0] }
    }

    @inline(__always)
    func has(_ literal: StaticString, at position: Int) -> Bool {
        position + literal.utf8CodeUnitCount <= count
            && (0..<literal.utf8CodeUnitCount).allSatisfy { self[position + $0] == literal.utf8Start[$0] }
    }
}

package enum HTTPVersion: Sendable {
    case http10, http11

    static let length = 8

    init(in bytes: Bytes, at position: Int) throws(MessageError) {
        if bytes.has("HTTP/1.1", at: position) {
            self = .http11
        } else if bytes.has("HTTP/1.0", at: position) {
            self = .http10
        } else if bytes.has("HTTP/", at: position) {
            throw MessageError("the version is not HTTP/1.0 or HTTP/1.1", status: 505)
        } else {
            throw MessageError("the first line is not HTTP")
        }
    }
}
