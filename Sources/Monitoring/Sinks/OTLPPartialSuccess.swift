import FoundationEssentials

/// The part of a collector's 200 answer that reports rejected records, or gives a warning.
struct OTLPPartialSuccess: Decodable {
    private struct Answer: Decodable {
        let partialSuccess: OTLPPartialSuccess?
    }

    private enum CodingKeys: CodingKey {
        case rejectedLogRecords, rejectedSpans, errorMessage
    }

    let rejectedCount: Int
    let message: String

    /// Nil if the answer has no such part, which means that every record was accepted.
    init?(in answer: [UInt8]) {
        guard let found = try? JSONDecoder().decode(Answer.self, from: Data(answer)).partialSuccess else {
            return nil
        }
        self = found
    }

    init(from decoder: any Decoder) throws {
        let fields = try decoder.container(keyedBy: CodingKeys.self)
        let key: CodingKeys = fields.contains(.rejectedSpans) ? .rejectedSpans : .rejectedLogRecords
        // Protobuf's JSON allows a 64-bit integer as a string or as a number, and leaves out a zero.
        if let digits = try? fields.decode(String.self, forKey: key) {
            rejectedCount = Int(digits) ?? 0
        } else {
            rejectedCount = try fields.decodeIfPresent(Int.self, forKey: key) ?? 0
        }
        message = try fields.decodeIfPresent(String.self, forKey: .errorMessage) ?? ""
    }
}
