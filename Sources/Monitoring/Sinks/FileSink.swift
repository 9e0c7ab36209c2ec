import Journal
import Support

/// JSON Lines, as `violations --json` prints them.
final class FileSink: Sink {
    let batchLimit = 50
    private let path: FilePath
    private let outlet: LogPipeClient

    init(to path: FilePath, through outlet: LogPipeClient) { (self.path, self.outlet) = (path, outlet) }

    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt {
        try await blockingDelivery { [path, outlet] () throws(Problem) in
            try outlet.send([records.map(\.json).lines], to: path)
        }
        return Receipt(delivered: records.count)
    }
}

extension [JSON] {
    var lines: [UInt8] { flatMap { ($0.text + "\n").utf8 } }
}
