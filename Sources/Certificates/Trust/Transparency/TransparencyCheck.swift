import COpenSSL
import PKI
import Support

/// Apple's Certificate Transparency policy.
extension TransparencyLogs {
    /// A timestamp whose signature a listed log made.
    struct Witness {
        let timestamp: SignedTimestamp
        let log: Log
        let isEmbedded: Bool

        var isCurrent: Bool { if case .approved = log.standing { true } else { false } }

        var wasApproved: Bool {
            if case .retired(let retirement) = log.standing { timestamp.time < retirement } else { isCurrent }
        }
    }

    func fault(in path: [Certificate], evidence: Evidence, at time: Timestamp) -> Finding? {
        let leaf = path[0]
        let (offered, verified) = witnesses(
            for: leaf, issuer: path.dropFirst().first ?? leaf, evidence: evidence)
        let latest = time + .minutes(5)
        let witnesses = verified.filter { $0.timestamp.time <= latest && $0.wasApproved }

        // With help from outside the certificate, two logs in good standing are enough.
        let current = witnesses.filter(\.isCurrent)
        if current.contains(where: { !$0.isEmbedded }), Set(current.map(\.timestamp.logID)).count >= 2 {
            return nil
        }

        let (needed, perOperator) =
            leaf.lifetime <= .days(180) ? (2, 1) : leaf.lifetime <= .days(825) ? (3, 2) : (4, 2)
        let embedded = witnesses.filter(\.isEmbedded)
        let counted = Dictionary(grouping: embedded, by: \.log.operatorName).values
            .reduce(0) { $0 + min(perOperator, Set($1.map(\.timestamp.logID)).count) }
        if counted >= needed, embedded.contains(where: \.isCurrent) { return nil }

        let shortfall =
            if offered == 0 {
                "has no signed certificate timestamps (SCTs)"
            } else if let early = verified.map(\.timestamp.time).max(), early > latest {
                "has a signed certificate timestamp (SCT) dated \(early), which by this clock is in the future"
            } else if counted >= needed {
                "has signed certificate timestamps (SCTs) only from logs that have since been retired"
            } else {
                "has \(offered) signed certificate timestamps (SCTs), \(witnesses.count) of them valid and from "
                    + "approved logs, but needs \(needed) embedded ones, at most \(perOperator) from each operator, "
                    + "or 2 with one of them delivered by TLS or OCSP"
            }
        return Finding(
            kind: .transparency, detail: "the certificate \(leaf.label) \(shortfall)",
            fix: offered == 0
                ? "private CAs do not log certificates: if this is one, turn off `transport.transparency` for the host"
                : "update `transparency_logs`; if it is current, ask the origin's operator for a new certificate",
            certificate: leaf)
    }

    /// How many timestamps came by any route, and those of them that verify.
    func witnesses(
        for leaf: Certificate, issuer: Certificate, evidence: Evidence
    ) -> (offered: Int, verified: [Witness]) {
        let embedded =
            leaf.extensions.contents(of: NID_ct_precert_scts).map(SignedTimestamp.all(inExtension:)) ?? []
        let response = evidence.stapledResponse.flatMap { try? OCSPResponse(der: $0) }
        let stapled = response?.timestampExtensions(about: leaf, issuer: issuer).first
        let delivered =
            SignedTimestamp.all(inList: evidence.handshakeTimestamps ?? [])
            + SignedTimestamp.all(inExtension: stapled ?? [])

        func verified(_ timestamps: [SignedTimestamp], over entry: LogEntry?, isEmbedded: Bool) -> [Witness] {
            timestamps.compactMap { timestamp in
                guard let entry, let log = logs[timestamp.logID], timestamp.isSigned(by: log.key, over: entry)
                else { return nil }
                return Witness(timestamp: timestamp, log: log, isEmbedded: isEmbedded)
            }
        }
        let precertificate = embedded.isEmpty ? nil : LogEntry(precertificateOf: leaf, issuer: issuer)
        return (
            embedded.count + delivered.count,
            verified(embedded, over: precertificate, isEmbedded: true)
                + verified(delivered, over: LogEntry(leaf), isEmbedded: false)
        )
    }
}
