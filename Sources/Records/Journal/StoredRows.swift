import Addresses
import Database
import PKI
import Support

extension ViolationRecord {
    /// For `recordColumns`.
    var storedValues: [SQLValue] {
        let columns: [any SQLStorable] = [
            id, time, count, violation.kind, violation.action, violation.detail,
            violation.host, violation.port, violation.address, violation.caller, violation.client,
            violation.identity, violation.rule?.file.text, violation.rule?.line,
            violation.expectedPins.map(StoredPins.init), violation.seenPins.map(StoredPins.init),
            violation.fix,
            violation.failingCertificate,
        ]
        return columns.map(\.sqlValue)
    }
}

extension JournalEntry {
    /// From `recordColumns`, the chain and the sequence number.
    init(_ row: inout Row, decoder: inout ChainDecoder) throws(Problem) {
        let (id, time, count): (ViolationID, Timestamp, Int) = try (row.next(), row.next(), row.next())
        var violation = try Violation(kind: row.next(), action: row.next(), detail: row.next())
        violation.host = try row.next(HostName?.self)
        violation.port = try row.next(UInt16?.self)
        violation.address = try row.next(SocketAddress?.self)
        violation.caller = try row.next(String?.self)
        violation.client = try row.next(SocketAddress?.self)
        violation.identity = try row.next(String?.self)
        let (file, line) = try (row.next(String?.self), row.next(Int?.self))
        violation.rule = file.map { SourceLine(file: FilePath($0), line: line) }
        violation.expectedPins = try row.next(StoredPins?.self)?.pins
        violation.seenPins = try row.next(StoredPins?.self)?.pins
        violation.fix = try row.next(String?.self)
        violation.failingCertificate = try row.next(Int?.self)
        if let stored = try row.next([UInt8]?.self) { violation.chain = try decoder.decode(stored) }
        self.init(
            record: ViolationRecord(id: id, time: time, violation: violation, count: count),
            position: JournalPosition(sequence: try row.next()))
    }
}

extension Sighting {
    var digest: [UInt8] {
        let verdict = "\(endpoint) \(refusal?.rawValue ?? "") \(missedReportOnlyPins)"
        return (chain.stored.sha256 + path.stored.sha256 + verdict.utf8).sha256
    }
}

extension SeenChain {
    /// For `sightingColumns`.
    var storedValues: SQL {
        """
        \(sighting.endpoint.host), \(sighting.endpoint.port), \(sighting.chain.stored), \(sighting.path.stored),
        \(sighting.refusal), \(sighting.missedReportOnlyPins), \(firstSeen), \(lastSeen)
        """
    }

    init(_ row: inout Row, decoder: inout ChainDecoder) throws(Problem) {
        let sighting = try Sighting(
            endpoint: Endpoint(host: row.next(), port: row.next()), chain: decoder.decode(row.next()),
            path: decoder.decode(row.next()), refusal: row.next(ViolationKind?.self),
            missedReportOnlyPins: row.next())
        try self.init(sighting: sighting, firstSeen: row.next(), lastSeen: row.next())
    }
}
