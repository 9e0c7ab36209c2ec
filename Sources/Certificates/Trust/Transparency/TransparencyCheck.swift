import COpenSSL
import PKI
import Support

/// Apple's Certificate Transparency policy.
extension TransparencyLogs {
    /// A timestamp whose signature a listed log made.
    struct VerifiedTimestamp {
        let timestamp: SignedTimestamp
        let log: Log
        /// Whether it is in the certificate, and not in the handshake or the stapled OCSP response.
        let isEmbedded: Bool

        var isLogApprovedNow: Bool {
            if case .approved = log.standing { true } else { false }
        }

        var wasLogApprovedAtSigning: Bool {
            switch log.standing {
            case .approved: true
            case .retired(let retirement): timestamp.time < retirement
            case .unapproved: false
            }
        }
    }

    /// How many logs a certificate's embedded timestamps must come from, and how many count for one operator.
    private static func quota(forLifetime lifetime: Duration) -> (logs: Int, perOperator: Int) {
        switch lifetime {
        case ...Duration.days(180): (logs: 2, perOperator: 1)
        case ...Duration.days(825): (logs: 3, perOperator: 2)
        default: (logs: 4, perOperator: 2)
        }
    }

    func fault(in path: [Certificate], evidence: Evidence, at time: Timestamp) -> Finding? {
        let leaf = path[0]
        let (offered, verified) = timestamps(
            for: leaf, issuer: path.dropFirst().first ?? leaf, evidence: evidence)
        let latest = time + .minutes(5)
        let valid = verified.filter { $0.timestamp.time <= latest && $0.wasLogApprovedAtSigning }

        // Two approved logs are enough if one of the timestamps came by TLS or OCSP.
        let current = valid.filter(\.isLogApprovedNow)
        if current.contains(where: { !$0.isEmbedded }), Set(current.map(\.timestamp.logID)).count >= 2 {
            return nil
        }

        let (needed, perOperator) = Self.quota(forLifetime: leaf.lifetime)
        let embedded = valid.filter(\.isEmbedded)
        var counted = 0
        for ofOneOperator in Dictionary(grouping: embedded, by: \.log.operatorName).values {
            counted += min(perOperator, Set(ofOneOperator.map(\.timestamp.logID)).count)
        }
        if counted >= needed, embedded.contains(where: \.isLogApprovedNow) { return nil }

        let shortfall =
            if offered == 0 {
                "has no signed certificate timestamps (SCTs)"
            } else if let early = verified.map(\.timestamp.time).max(), early > latest {
                "has a signed certificate timestamp (SCT) dated \(early), which by this clock is in the future"
            } else if counted >= needed {
                "has signed certificate timestamps (SCTs) only from logs that have since been retired"
            } else {
                "has \(offered) signed certificate timestamps (SCTs), \(valid.count) of them valid and from "
                    + "approved logs, but needs \(needed) embedded ones, at most \(perOperator) from each operator, "
                    + "or 2 with one of them delivered by TLS or OCSP"
            }
        let exception = SettingAdvice.loosening("transport.transparency: false")
        return Finding(
            kind: .transparency, detail: "the certificate \(leaf.label) \(shortfall)",
            fix: offered == 0
                ? "private CAs do not log certificates: if this is one, \(exception)"
                : "update `transparency_logs`; if it is current, ask the origin's operator for a new certificate, or \(exception)",
            certificate: leaf)
    }

    /// How many timestamps came by any route, and those of them that verify.
    func timestamps(
        for leaf: Certificate, issuer: Certificate, evidence: Evidence
    ) -> (offered: Int, verified: [VerifiedTimestamp]) {
        let embedded =
            leaf.extensions.contents(of: NID_ct_precert_scts).map(SignedTimestamp.all(inExtension:)) ?? []
        let response = evidence.stapledResponse.flatMap { try? OCSPResponse(der: $0) }
        let stapled = response?.timestampExtensions(about: leaf, issuer: issuer).first
        let delivered =
            SignedTimestamp.all(inList: evidence.handshakeTimestamps ?? [])
            + SignedTimestamp.all(inExtension: stapled ?? [])

        func verified(_ timestamps: [SignedTimestamp], over entry: LogEntry?, isEmbedded: Bool)
            -> [VerifiedTimestamp]
        {
            timestamps.compactMap { timestamp in
                guard let entry, let log = logs[timestamp.logID], timestamp.isSigned(by: log.key, over: entry)
                else { return nil }
                return VerifiedTimestamp(timestamp: timestamp, log: log, isEmbedded: isEmbedded)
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
