import HTTP
import Support

let limits = MessageLimits(headBytes: 1024, fieldCount: 10)

/// Latin-1, so that a test can spell any byte.
func bytes(_ text: String) -> [UInt8] { text.unicodeScalars.map { UInt8($0.value) } }

func text(_ write: (inout ByteBuffer) -> Void) -> String {
    var buffer = ByteBuffer()
    write(&buffer)
    return String(String.UnicodeScalarView(buffer.bytes.map(Unicode.Scalar.init)))
}

private func section<Head>(_ raw: String, _ strictness: Strictness, _ parse: (Bytes) throws -> Head) throws
    -> Head
{
    try bytes(raw).withUnsafeBytes { all in
        var scanner = SectionScanner(strictness)
        guard let length = try scanner.length(in: all, limit: limits.headBytes) else {
            throw Problem("incomplete")
        }
        return try parse(all.first(length))
    }
}

func request(_ raw: String) throws -> RequestHead {
    try section(raw, .strict) { try RequestHead($0, limits: limits) }
}

func response(_ raw: String, to method: RequestHead.Method = .other) throws -> ResponseHead {
    try section(raw, .repairing) { try ResponseHead($0, answering: method, limits: limits) }
}

struct Body: Equatable {
    var data: [UInt8] = []
    var trailers = ""
    /// Nil if the body did not end.
    var leftOver: Int?
}

/// Decodes as a connection does: in pieces, keeping what was not used.
func decode(_ framing: Framing, pieces: [[UInt8]]) throws -> Body {
    var decoder = BodyDecoder(framing, limits: limits)
    var body = Body()
    var held = [UInt8]()
    for (index, piece) in pieces.enumerated() {
        held = try (held + piece).withUnsafeBytes { all in
            var rest = all
            while body.leftOver == nil {
                switch try decoder.next(from: &rest) {
                case .needsMore: return Array(rest)
                case .data(let data): body.data += data
                case .end(let trailers):
                    body.trailers = text { Framing.chunked.writeEnd(trailers: trailers, to: &$0) }
                    body.leftOver = rest.count + pieces[(index + 1)...].joined().count
                }
            }
            return []
        }
    }
    return body
}
