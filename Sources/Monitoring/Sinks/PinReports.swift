import Addresses
import Journal
import PKI
import Policy
import Support
import Upstream

/// Reports to the URIs in pin files, as a browser (RFC 7469) or TrustKit would make them.
final class PinReports: Sink {
    /// Both platforms send one failure only now and then.
    private struct Repeat: Hashable {
        let url: WebAddress
        let endpoint: Endpoint
        let kind: ViolationKind
        let action: Violation.Action
        let chainDigest: [UInt8]
    }

    private static let quietTime = Duration.days(1)
    private static let memoryLimit = 10_000
    private static let chainFaults: Set<ViolationKind> = [
        .untrustedRoot, .expired, .notYetValid, .hostnameMismatch, .invalidChain, .weakCrypto, .revoked,
    ]

    let batchLimit = 1
    private let server: Endpoint
    private let poster: Poster
    private var sent: [Repeat: Timestamp] = [:]

    init(to server: Endpoint, poster: Poster) { (self.server, self.poster) = (server, poster) }

    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt {
        var receipt = Receipt(delivered: 0)
        for record in records {
            let (violation, configuration) = (record.violation, poster.upstream.configuration)
            guard let host = violation.host, let port = violation.port, let chain = violation.chain else {
                continue
            }
            let endpoint = Endpoint(host: host, port: port)
            for address in configuration.reportAddresses(for: endpoint) where address.url.endpoint == server {
                let key = Repeat(
                    url: address.url, endpoint: endpoint, kind: violation.kind, action: violation.action,
                    chainDigest: chain.flatMap(\.der).sha256)
                guard sent[key].map({ $0 + Self.quietTime < record.time }) ?? true,
                    let report = Self.report(
                        on: record, to: address, under: configuration.rules.rule(for: endpoint))
                else { continue }
                do throws(DeliveryFailure) {
                    try await poster.post(report, to: .init(url: address.url))
                } catch {
                    guard error.retry == .never else { throw error }
                    // The record's other report addresses must still hear of it.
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
        let (violation, served) = (record.violation, record.violation.chain ?? [])
        let isMismatch = violation.kind == .pinMismatch
        guard isMismatch || (address.format == .trustKit && chainFaults.contains(violation.kind)) else {
            return nil
        }
        let validated =
            isMismatch ? rule.certificates(behind: violation.seenPins ?? [], served: served) : served
        let (noted, includesSubdomains): (HostName?, Bool) =
            switch address.pattern.hosts {
            case .tree(let name), .children(let name): (name, true)
            case .exact, .range: (violation.host, false)
            }
        let common: JSON = [
            "date-time": record.time, "hostname": violation.host, "port": violation.port.map(Int.init),
            "noted-hostname": noted, "include-subdomains": includesSubdomains,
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
            return common.adding([
                "app-bundle-id": "pingate", "app-version": "", "app-platform": "LINUX",
                "app-platform-version": "",
                "app-vendor-id": machineName, "trustkit-version": "",
                "enforce-pinning": rule.pins?.enforce ?? true,
                "known-pins-expiration-date": rule.pins?.expires, "validation-result": isMismatch ? 1 : 2,
            ])
        }
    }
}
