import Foundation
import Testing

@testable import EventLoop
@testable import Sinks
@testable import Telemetry

struct AccessLinesTests {
    private func record(path: String) -> ExchangeRecord {
        var record = ExchangeRecord(.request, client: nil, began: .current)
        record.path = path
        record.bytesDown = 1024
        record.carried.credentials = ["key", "seal"]
        return record
    }

    private func objects(in pages: [AccessLines.Page]) throws -> [[String: Any]] {
        try pages.flatMap { $0.text.split(separator: 0x0A) }.map {
            try #require(try JSONSerialization.jsonObject(with: Data($0)) as? [String: Any])
        }
    }

    @Test(arguments: ["/plain", "/\"quoted\"\\", "/two\nlines\r", "/café/\u{202E}\u{7F}", "/😀"])
    func aPathStaysTextOnItsOwnLine(path: String) throws {
        var lines = AccessLines()
        lines.add(record(path: path))
        let written = try objects(in: lines.take().pages)
        #expect(written.count == 1)
        #expect(written[0]["path"] as? String == path)
        #expect(written[0]["bytes_down"] as? Int == 1024)
        #expect(written[0]["credentials"] as? [String] == ["key", "seal"])
        #expect(written[0]["status"] is NSNull)
    }

    @Test func whatDoesNotFitIsCountedAndTheRestKeepsItsOrder() throws {
        var lines = AccessLines()
        lines.capacity = 200_000
        for number in 0..<1000 { lines.add(record(path: "/\(number)")) }
        let taken = lines.take()
        let paths = try objects(in: taken.pages).map { $0["path"] as? String }
        #expect(taken.pages.count > 1)
        #expect(taken.dropped > 0)
        #expect(paths == (0..<1000 - taken.dropped).map { "/\($0)" })
        #expect(taken.pages.map(\.lineCount).reduce(0, +) == paths.count)

        lines.add(record(path: "/later"))
        let next = lines.take()
        #expect(next.dropped == 0)
        #expect(try objects(in: next.pages).count == 1)
    }
}
