import Journal
import Support

/// Appends records to a file as JSON Lines, in the form that `violations --json` prints.
final class FileSink: Sink {
    let batchLimit = 50
    private let path: FilePath
    private let pipe: LogPipeClient

    init(to path: FilePath, through pipe: LogPipeClient) {
        self.path = path
        self.pipe = pipe
    }

    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt {
        try await blockingDelivery { [path, pipe] () throws(Problem) in
            try pipe.send([records.map(\.json).lines], to: path)
        }
        return Receipt(delivered: records.count)
    }
}

extension [JSON] {
    /// The values as JSON Lines.
    var lines: [UInt8] { flatMap { ($0.text + "\n").utf8 } }
}
