import Addresses
import FoundationEssentials
import Installation
import Journal
import PKI
import PinLifecycle
import Policy
import Support

/// The chains that hosts have served, from the journal or from a file that was exported from it.
package struct ChainHistory {
    package static let fileSizeLimit = 256 << 20

    /// A line of `pins chains`, or of `violations --json`.
    private struct Line: Decodable {
        enum CodingKeys: String, CodingKey {
            case version, host, port, chain, refusal, kind, action, time
            case validated = "validated_path"
            case lastSeen = "last_seen"
        }

        let version: Int?
        let host: String?
        let port: UInt16?
        let chain: [String]?
        let validated: [String]?
        let refusal: String?
        let lastSeen: String?
        let kind: String?
        let action: String?
        let time: String?
    }

    private static let formatVersion = 1

    /// Newest first for each endpoint.
    package private(set) var passed: [PassedChain] = []
    package private(set) var refused: [RefusedChain] = []

    package init(in journal: JournalSource, of host: HostName? = nil, since: Timestamp?) throws(Problem) {
        for seen in try journal.location.existing()?.seenChains(of: host, since: since) ?? [] {
            add(seen.sighting, lastSeen: seen.lastSeen)
        }
    }

    /// Reads JSON Lines. A violation that has no chain is passed over.
    package init(reading file: FilePath, since: Timestamp?) throws(Problem) {
        try self.init(file.read(limit: Self.fileSizeLimit), from: file, since: since)
    }

    init(_ bytes: [UInt8], from file: FilePath, since: Timestamp?) throws(Problem) {
        let text = String(savedText: bytes)
        var latest: [Sighting: Timestamp] = [:]
        var order: [Sighting] = []
        for (number, line) in zip(1..., text.utf8.split(separator: 0x0A, omittingEmptySubsequences: false))
        where !line.allSatisfy({ $0 <= 0x20 }) {
            guard
                let (sighting, time) = try Self.sighting(
                    in: Data(line), at: SourceLine(file: file, line: number)),
                time >= since ?? time
            else { continue }
            if latest[sighting] == nil { order.append(sighting) }
            latest[sighting] = max(time, latest[sighting] ?? time)
        }
        for sighting in order { add(sighting, lastSeen: latest[sighting] ?? .now) }
    }

    package var isEmpty: Bool { passed.isEmpty && refused.isEmpty }

    /// One object for each chain. They hold only names of hosts and public certificates.
    package var exported: [JSON] {
        func line(
            for chain: [Certificate], at endpoint: Endpoint, lastSeen: Timestamp, path: [Certificate] = [],
            refusal: ViolationKind? = nil
        ) -> JSON {
            [
                "version": Self.formatVersion, "host": endpoint.host, "port": Int(endpoint.port),
                "refusal": refusal, "last_seen": lastSeen, "chain": chain.map(\.pem),
                "validated_path": path.map(\.pem),
            ]
        }
        return passed.map { line(for: $0.chain, at: $0.endpoint, lastSeen: $0.lastSeen, path: $0.path) }
            + refused.map { line(for: $0.chain, at: $0.endpoint, lastSeen: $0.lastSeen, refusal: $0.kind) }
    }

    private mutating func add(_ sighting: Sighting, lastSeen: Timestamp) {
        if let kind = sighting.refusal {
            refused.append(
                RefusedChain(
                    endpoint: sighting.endpoint, chain: sighting.chain, kind: kind, lastSeen: lastSeen))
        } else {
            passed.append(
                PassedChain(
                    endpoint: sighting.endpoint, chain: sighting.chain, path: sighting.path,
                    missedReportOnlyPins: sighting.missedReportOnlyPins, lastSeen: lastSeen))
        }
    }

    private static func sighting(in data: Data, at place: SourceLine) throws(Problem) -> (
        Sighting, Timestamp
    )? {
        let unreadable = Problem(
            "this line is not a chain that pingate exported", at: place,
            hint: "make the file with `pingate pins chains` or `pingate violations --json`")
        func certificates(_ texts: [String]?) throws(Problem) -> [Certificate] {
            guard let texts, !texts.isEmpty else { return [] }
            guard let all = try? Certificate.all(in: Array(texts.joined().utf8), from: place.file) else {
                throw unreadable
            }
            return all
        }
        guard let line = try? JSONDecoder().decode(Line.self, from: data) else { throw unreadable }
        guard line.version ?? formatVersion <= formatVersion else {
            throw Problem("a later release of pingate exported this", at: place, hint: "upgrade this one")
        }
        let chain = try certificates(line.chain)
        if chain.isEmpty, line.kind != nil { return nil }
        let refusal = line.action == Violation.Action.blocked.rawValue ? line.kind : line.refusal
        let kind = refusal.flatMap(ViolationKind.init)
        guard let host = try? HostName(parsing: line.host ?? ""), let port = line.port, !chain.isEmpty,
            let time = Timestamp(rfc3339: line.lastSeen ?? line.time ?? ""), (kind == nil) == (refusal == nil)
        else { throw unreadable }
        let sighting = Sighting(
            endpoint: Endpoint(host: host, port: port), chain: chain, path: try certificates(line.validated),
            refusal: kind)
        return (sighting, time)
    }
}
