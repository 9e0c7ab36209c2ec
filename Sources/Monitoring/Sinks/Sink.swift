import Journal
import Support

/// Somewhere that records are sent. It belongs to the sinks' loop.
protocol Sink: AnyObject {
    /// The most records that one delivery takes.
    var batchLimit: Int { get }

    /// Returns once the receiver has answered for the records. None of them is then sent again.
    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt
}

/// What became of a delivery. A record that is counted nowhere was none of the sink's business.
struct Receipt: Equatable {
    struct Rejection: Equatable {
        let count: Int
        let reason: String
    }

    var delivered: Int
    var rejections: [Rejection] = []
}

struct DeliveryFailure: Error {
    enum Retry: Equatable {
        /// After the courier's usual pause.
        case soon
        /// The receiver has asked to be left alone for this long.
        case after(Duration)
        /// The receiver objects to the records themselves.
        case never
    }

    let problem: Problem
    var retry = Retry.soon
}
