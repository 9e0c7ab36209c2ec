import Addresses
import Support
import TestSupport

@testable import Journal

func denial(of host: String, kind: ViolationKind = .denied) throws -> Violation {
    var violation = Violation(kind: kind, action: .blocked, detail: "A rule denies \(host).")
    violation.host = try HostName(parsing: host)
    return violation
}

extension ViolationRecord {
    init(_ violation: Violation, at second: Int) {
        let time = Timestamp(seconds: second)
        self.init(id: ViolationID(at: time), time: time, violation: violation, count: 1)
    }
}

extension Issued {
    func sighting(at host: String, refusal: ViolationKind? = nil) throws -> Sighting {
        Sighting(
            endpoint: try Endpoint(parsing: host, defaultPort: 443), chain: chain,
            path: refusal == nil ? [certificate] + issuers : [], refusal: refusal)
    }
}

extension SeenChain {
    init(_ sighting: Sighting, at second: Int) {
        self.init(
            sighting: sighting, firstSeen: Timestamp(seconds: second), lastSeen: Timestamp(seconds: second))
    }
}

extension JournalStore {
    func prune(to retention: Retention, at now: Timestamp) throws {
        try prune(to: retention, at: now, limit: .max)
    }

    func violations(_ filter: ViolationFilter = ViolationFilter()) throws -> [ViolationRecord] {
        var records: [ViolationRecord] = []
        try readViolations(matching: filter, after: nil) { records.append($0) }
        return records
    }
}
