import HTTP
import Policy

extension MessageError {
    /// The reason, and for a message that is over one of `limits`, the setting that doubles that limit.
    package var reasonAndAdvice: String {
        func doubling(_ key: String, from value: Int, upTo most: Int) -> String {
            guard value < most else { return reason }
            return "\(reason); to allow more, set `limits.\(key): \(min(2 * value, most))`"
        }
        return switch exceededLimit {
        case nil: reason
        case .headBytes(let bytes)?:
            doubling("header_bytes", from: bytes, upTo: Limits.headerBytesRange.upperBound)
        case .fieldCount(let count)?:
            doubling("header_count", from: count, upTo: Limits.headerCountRange.upperBound)
        }
    }
}
