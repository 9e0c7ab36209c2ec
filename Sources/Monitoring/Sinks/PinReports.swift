import Addresses
import Journal
import PKI
import Policy
import Support
import Telemetry
import Upstream

/// Posts failure reports to the URIs in pin files, as a browser (RFC 7469) or TrustKit would.
final class PinReports: Sink {
    /// What makes two reports the same. As on both platforms, a repeat within `quietTime` is not sent.
    private struct Repeat: Hashable {
        let url: WebAddress
        let endpoint: Endpoint
        let kind: ViolationKind
        let action: Violation.Action
        let chainDigest: [UInt8]
    }

    private static let quietTime = Duration.days(1)
    private static let memoryLimit = 10_000
    /// The faults other than a pin mismatch that TrustKit's format covers.
    private static let chainFaults: Set<ViolationKind> = [
        .untrustedRoot, .expired, .notYetValid, .hostnameMismatch, .invalidChain, .weakCrypto, .revoked,
    ]

    let batchLimit = 1
    private let server: Endpoint
    private let poster: Poster
    private var sent: [Repeat: Timestamp] = [:]

    init(to server: Endpoint, poster: Poster) {
        self.server = server
        self.poster = poster
    }

    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt {
        var receipt = Receipt(delivered: 0)
        for record in records {
            let violation = record.violation
            let configuration = poster.upstream.configuration
            guard let host = violation.host, let port = violation.port, let chain = violation.chain else {
                continue
            }
            let endpoint = Endpoint(host: host, port: port)
            for address in configuration.reportAddresses(for: endpoint) where address.url.endpoint == server {
                let key = Repeat(
                    url: address.url, endpoint: endpoint, kind: violation.kind, action: violation.action,
                    chainDigest: chain.flatMap(\.der).sha256)
                if let lastSent = sent[key], record.time <= lastSent + Self.quietTime { continue }
                let rule = configuration.rules.rule(for: endpoint)
                guard let report = Self.report(on: record, to: address, under: rule) else { continue }
                do throws(DeliveryFailure) {
                    try await poster.post(report, to: .init(url: address.url))
                } catch {
                    guard error.retry == .never else { throw error }
                    // The record's other report addresses must still get their reports.
                    receipt.rejections.append(
                        Receipt.Rejection(count: 1, reason: "\(error.problem), for the record \(record.id)"))
                    continue
                }
                if sent.count >= Self.memoryLimit { sent.removeAll() }
                sent[key] = record.time
                receipt.delivered += 1
            }
        }
        return receipt
    }

    /// Nil for a violation that the format does not cover.
    private static func report(on record: ViolationRecord, to address: ReportAddress, under rule: Rule)
        -> JSON?
    {
        let violation = record.violation
        let served = violation.chain ?? []
        let isMismatch = violation.kind == .pinMismatch
        guard isMismatch || (address.format == .trustKit && chainFaults.contains(violation.kind)) else {
            return nil
        }
        let validated =
            isMismatch ? rule.certificates(behind: violation.seenPins ?? [], served: served) : served
        // The name that the pins were stated for, if they cover its subdomains.
        let parent: HostName? =
            switch address.pattern.hosts {
            case .tree(let name), .children(let name): name
            case .exact, .range: nil
            }
        let common: JSON = [
            "date-time": record.time, "hostname": violation.host, "port": violation.port.map(Int.init),
            "noted-hostname": parent ?? violation.host, "include-subdomains": parent != nil,
            "validated-certificate-chain": validated.map(\.pem),
            "known-pins": (violation.expectedPins ?? rule.pins?.all ?? []).map {
                "pin-sha256=\"\($0.digest.base64)\""
            },
        ]
        switch address.format {
        case .rfc7469:
            // A saved header has no time of arrival from which its max-age could run out.
            return common.adding([
                "effective-expiration-date": Timestamp.distantFuture,
                "served-certificate-chain": served.map(\.pem),
            ])
        case .trustKit:
            let noMatchingPin = 1
            let invalidChain = 2
            return common.adding([
                "app-bundle-id": "pingate", "app-version": "", "app-platform": "LINUX",
                "app-platform-version": "",
                "app-vendor-id": machineName, "trustkit-version": "",
                "enforce-pinning": rule.pins?.enforce ?? true,
                "known-pins-expiration-date": rule.pins?.expires,
                "validation-result": isMismatch ? noMatchingPin : invalidChain,
            ])
        }
    }
}
