import EventLoop
import Journal
import Support

/// A receiver of records, and the format that it takes. A sink is used only on the sinks' event loop, and
/// leaves order, retries and counting to its `SinkWorker`.
protocol Sink: AnyObject {
    /// The most records that one delivery takes.
    var batchLimit: Int { get }

    /// Returns once the receiver has answered for the records. None of them is then sent again.
    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt
}

/// What became of a delivery. A record that the sink does not cover is counted as neither delivered nor
/// rejected.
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
        /// Try again after the worker's usual pause.
        case soon
        /// The receiver has asked to be left alone for this long.
        case after(Duration)
        /// The receiver objects to the records themselves.
        case never
    }

    let problem: Problem
    var retry = Retry.soon
}

/// Runs a delivery that blocks on a worker thread, so that the other sinks go on.
func blockingDelivery(_ work: @escaping @Sendable () throws(Problem) -> Void) async throws(DeliveryFailure) {
    do { try await WorkerPool.waiting.run(work) } catch { throw DeliveryFailure(problem: error) }
}
