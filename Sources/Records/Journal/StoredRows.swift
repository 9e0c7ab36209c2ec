import Addresses
import Database
import PKI
import Support
import Telemetry

extension ViolationRecord {
    /// The values for `SQLiteJournal.recordColumns`, in that order.
    var storedValues: [SQLValue] {
        let columns: [any SQLStorable] = [
            id, time, count, violation.kind, violation.action, violation.detail,
            violation.host, violation.port, violation.address, violation.caller, violation.client,
            violation.identity, violation.rule?.file.text, violation.rule?.line,
            violation.expectedPins.map(StoredPins.init), violation.seenPins.map(StoredPins.init),
            violation.fix,
            violation.failingCertificate, violation.method, violation.path, violation.traceID,
        ]
        return columns.map(\.sqlValue)
    }
}

extension JournalEntry {
    /// Reads a row that has `SQLiteJournal.recordColumns`, then the chain, and then the sequence number.
    init(_ row: inout Row, decoder: inout ChainDecoder) throws(Problem) {
        let id = try row.next(ViolationID.self)
        let time = try row.next(Timestamp.self)
        let count = try row.next(Int.self)
        var violation = try Violation(kind: row.next(), action: row.next(), detail: row.next())
        violation.host = try row.next(HostName?.self)
        violation.port = try row.next(UInt16?.self)
        violation.address = try row.next(SocketAddress?.self)
        violation.caller = try row.next(String?.self)
        violation.client = try row.next(SocketAddress?.self)
        violation.identity = try row.next(String?.self)
        let file = try row.next(String?.self)
        let line = try row.next(Int?.self)
        violation.rule = file.map { SourceLine(file: FilePath($0), line: line) }
        violation.expectedPins = try row.next(StoredPins?.self)?.pins
        violation.seenPins = try row.next(StoredPins?.self)?.pins
        violation.fix = try row.next(String?.self)
        violation.failingCertificate = try row.next(Int?.self)
        violation.method = try row.next(String?.self)
        violation.path = try row.next(String?.self)
        violation.traceID = try row.next(TraceID?.self)
        if let stored = try row.next([UInt8]?.self) { violation.chain = try decoder.decode(stored) }
        self.init(
            record: ViolationRecord(id: id, time: time, violation: violation, count: count),
            position: JournalPosition(sequence: try row.next()))
    }
}

extension Sighting {
    /// The key of the sighting's row. Sightings with the same chain, path, endpoint and verdict share it.
    var digest: [UInt8] {
        let verdict = "\(endpoint) \(refusal?.rawValue ?? "") \(missedReportOnlyPins)"
        return (chain.stored.sha256 + path.stored.sha256 + verdict.utf8).sha256
    }
}

extension SeenChain {
    /// The values for `SQLiteJournal.sightingColumns`, in that order.
    var storedValues: SQL {
        """
        \(sighting.endpoint.host), \(sighting.endpoint.port), \(sighting.chain.stored), \(sighting.path.stored),
        \(sighting.refusal), \(sighting.missedReportOnlyPins), \(firstSeen), \(lastSeen)
        """
    }

    init(_ row: inout Row, decoder: inout ChainDecoder) throws(Problem) {
        let endpoint = try Endpoint(host: row.next(), port: row.next())
        let chain = try decoder.decode(row.next())
        let path = try decoder.decode(row.next())
        let sighting = try Sighting(
            endpoint: endpoint, chain: chain, path: path, refusal: row.next(ViolationKind?.self),
            missedReportOnlyPins: row.next())
        try self.init(sighting: sighting, firstSeen: row.next(), lastSeen: row.next())
    }
}
