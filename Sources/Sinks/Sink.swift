import Journal
import Support

/// Somewhere that records are sent. It belongs to the sinks' loop.
protocol Sink: AnyObject {
    /// The most records that one delivery takes.
    var batchLimit: Int { get }

    /// Returns, once the receiver has them, how many it sent. The rest were none of its business.
    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Int
}

struct DeliveryFailure: Error {
    let problem: Problem
    /// The receiver objects to the records themselves, so that trying again is no use.
    var isFinal = false
}
