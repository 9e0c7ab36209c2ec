import Addresses
import PKI
import Support

/// A violation as the journal keeps it. A record never changes once it is written.
package struct ViolationRecord: Hashable, Sendable {
    package let id: ViolationID
    /// The time of the first occurrence.
    package let time: Timestamp
    /// The first occurrence.
    package let violation: Violation
    /// How many occurrences the record stands for.
    package internal(set) var count: Int
}

extension ViolationRecord: JSONRepresentable {
    /// The members of a record's JSON, in order. The raw values are public: scripts and receivers read them.
    package enum Field: String, CaseIterable, Sendable {
        case id, time, kind, action, host, port, address, caller, client, identity, rule, detail
        case expectedPins = "expected_pins"
        case seenPins = "seen_pins"
        case chain, count, fix, method, path
        case traceID = "trace_id"
    }

    package var json: JSON { json(omitting: []) }

    package func json(omitting omitted: Set<Field>) -> JSON {
        let fields = Field.allCases.filter { !omitted.contains($0) }
        return .object(fields.map { ($0.rawValue, value(of: $0)) })
    }

    private func value(of field: Field) -> JSON {
        switch field {
        case .id: id.json
        case .time: time.precise.json
        case .kind: violation.kind.json
        case .action: violation.action.json
        case .host: violation.host.json
        case .port: violation.port.map(Int.init).json
        case .address: violation.address.json
        case .caller: violation.caller.json
        case .client: violation.client.json
        case .identity: violation.identity.json
        case .rule: violation.rule.json
        case .detail: violation.detail.json
        case .expectedPins: violation.expectedPins.json
        case .seenPins: violation.seenPins.json
        case .chain: violation.chain?.map(\.pem).json ?? .null
        case .count: count.json
        case .fix: violation.likelyFix.json
        case .method: violation.method.json
        case .path: violation.path.json
        case .traceID: violation.traceID.json
        }
    }
}
