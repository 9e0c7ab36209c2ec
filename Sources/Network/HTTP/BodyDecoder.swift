import Support

/// Takes a body out of its framing, as it comes. Chunk extensions belong to one hop and are dropped.
package struct BodyDecoder: Sendable {
    package enum Part {
        /// Never empty. It is a slice of the input.
        case data(Bytes)
        case end(trailers: Fields?)
        case needsMore
    }

    private enum State {
        case fixed(remaining: Int)
        case untilClose
        case chunkSize
        case chunkData(remaining: Int)
        case chunkEnd
        case trailers(SectionScanner)
    }

    private static let sizeLineLimit = 4096

    private var state: State
    private let limits: MessageLimits
    /// How the trailers are read. Chunks frame the message, so they are always read strictly.
    private let strictness: Strictness
    /// The trailers that the head has said are for this hop only.
    private let hopNames: Set<String>

    package init(after head: RequestHead, limits: MessageLimits) {
        self.init(head.framing, limits: limits, strictness: .strict, hopNames: head.fields.hopNames)
    }

    package init(after head: ResponseHead, limits: MessageLimits) {
        self.init(head.framing, limits: limits, strictness: .repairing, hopNames: head.fields.hopNames)
    }

    package init(
        _ framing: Framing, limits: MessageLimits, strictness: Strictness = .strict,
        hopNames: Set<String> = []
    ) {
        self.limits = limits
        self.strictness = strictness
        self.hopNames = hopNames
        state =
            switch framing {
            case .length(let count): .fixed(remaining: count)
            case .chunked: .chunkSize
            case .untilClose: .untilClose
            }
    }

    /// Moves `input` past what it has used. After `needsMore`, pass what is left again, with more.
    package mutating func next(from input: inout Bytes) throws(MessageError) -> Part {
        while true {
            switch state {
            case .fixed(remaining: 0):
                return .end(trailers: nil)
            case _ where input.isEmpty:
                return .needsMore
            case .fixed(let remaining):
                let data = Self.take(remaining, from: &input)
                state = .fixed(remaining: remaining - data.count)
                return .data(data)
            case .untilClose:
                return .data(Self.take(input.count, from: &input))
            case .chunkSize:
                guard let size = try Self.chunkSize(from: &input) else { return .needsMore }
                state = size == 0 ? .trailers(SectionScanner(strictness)) : .chunkData(remaining: size)
            case .chunkData(let remaining):
                let data = Self.take(remaining, from: &input)
                state = data.count == remaining ? .chunkEnd : .chunkData(remaining: remaining - data.count)
                return .data(data)
            case .chunkEnd:
                if input.count == 1, input[0] == 0x0D { return .needsMore }
                guard input.hasLineBreak(at: 0) else { throw MessageError("a chunk is longer than its size") }
                input = input.after(2)
                state = .chunkSize
            case .trailers(var scanner):
                guard let length = try scanner.length(in: input, limit: limits.headBytes) else {
                    state = .trailers(scanner)
                    return .needsMore
                }
                let section = Self.take(length, from: &input)
                return .end(trailers: length <= 2 ? nil : try trailers(in: section))
            }
        }
    }

    private func trailers(in section: Bytes) throws(MessageError) -> Fields {
        var fields: Fields
        do {
            fields = try Fields(section, from: 0, limit: limits.fieldCount)
        } catch {
            guard strictness == .repairing else { throw error }
            fields = try FieldRepair.trailers(section).parsed { bytes throws(MessageError) in
                try Fields(bytes, from: 0, limit: limits.fieldCount)
            }
        }
        fields.drop(namedIn: hopNames)
        return fields
    }

    private static func take(_ count: Int, from input: inout Bytes) -> Bytes {
        let taken = input.first(count)
        input = input.after(taken.count)
        return taken
    }

    private static func chunkSize(from input: inout Bytes) throws(MessageError) -> Int? {
        let line = input.first(sizeLineLimit)
        let lineBreak = line.end(from: 0, while: \.isFieldCharacter)
        let isUnfinished = lineBreak == line.count || (lineBreak == line.count - 1 && line[lineBreak] == 0x0D)
        if isUnfinished, line.count < sizeLineLimit { return nil }

        let digits = line.end(from: 0) { $0.hexDigitValue != nil }
        let rest = line.end(from: digits, while: \.isBlank)
        let significant = line.first(digits).drop { $0 == 0x30 }
        guard line.hasLineBreak(at: lineBreak), digits > 0, significant.count <= 15,
            rest == lineBreak || line[rest] == UInt8(ascii: ";")
        else { throw MessageError("a chunk's size line is malformed") }
        input = input.after(lineBreak + 2)
        return significant.reduce(0) { $0 << 4 | Int($1.hexDigitValue ?? 0) }
    }
}
