import Addresses
import PKI
import Policy
import Support
import TLS

/// Puts a failed handshake into words that name the requirement missed.
extension Admission {
    /// The origin and the gateway found nothing in common. `wouldTake` is what it chose when offered everything.
    func refusal(
        forRejectedOffer end: ChannelEnd, wouldTake choice: Negotiated?, chain: [Certificate]?,
        at address: SocketAddress?
    ) -> Refusal {
        let found =
            choice.flatMap { shortfall(of: $0, at: address) }
            ?? refusal(explaining: end, worksOtherwise: choice != nil, at: address)
        guard case .violation(var violation, _) = found else { return found }
        violation.chain = chain
        return .violation(violation)
    }

    /// Nil if the rule admits this version.
    package func shortfall(of version: TLSVersion, at address: SocketAddress?) -> Refusal? {
        let minimum = rule.transport.minimumVersion
        guard version < minimum else { return nil }
        let how =
            destination.handling == .passthrough
            ? "and the caller agreed on TLS \(version)" : "speaks TLS \(version) at best"
        return refusal(
            .tlsVersion, .minTLS, "\(endpoint) \(how), and `transport.min_tls` requires \(minimum)",
            fix: "ask its operator to upgrade, or set `transport.min_tls: \"\(version)\"` for this host",
            at: address)
    }

    /// Nil if the rule admits this version and suite.
    func shortfall(of choice: Negotiated, at address: SocketAddress?) -> Refusal? {
        if let refusal = shortfall(of: choice.version, at: address) { return refusal }
        if offer.includes(suite: choice.suite) { return nil }
        var relaxed = offer
        relaxed.requiresForwardSecrecy = false
        if relaxed.includes(suite: choice.suite) {
            return refusal(
                .cipherSuite, .forwardSecrecy,
                "\(endpoint) takes only suites such as \(choice.suite), without the forward secrecy that `transport.forward_secrecy` requires",
                fix:
                    "ask its operator to enable ECDHE, or set `transport.forward_secrecy: false` for this host",
                at: address)
        }
        return refusal(
            .cipherSuite, nil,
            "\(endpoint) takes only suites such as \(choice.suite), which the transport policy does not admit",
            fix: Self.askForModernSuites, at: address)
    }

    private static let askForModernSuites = "ask its operator to enable TLS 1.3, or ECDHE with AES-GCM"

    /// `worksOtherwise` says whether a handshake that offered everything got further.
    private func refusal(explaining end: ChannelEnd, worksOtherwise: Bool, at address: SocketAddress?)
        -> Refusal
    {
        let tooOld = refusal(
            .tlsVersion, .minTLS,
            "\(endpoint) does not speak TLS \(rule.transport.minimumVersion) or later, which `transport.min_tls` requires",
            fix: "ask its operator to upgrade, or lower `transport.min_tls` for this host", at: address)
        switch end {
        case .tls(.unsupportedVersion):
            return tooOld
        case .tls(.alertReceived(let alert)) where alert.objectsToVersion:
            return tooOld
        case .tls(.legacyServer):
            return refusal(
                .tlsVersion, .minTLS,
                "\(endpoint) lacks secure renegotiation (RFC 5746), which any current TLS server has",
                fix: "ask its operator to upgrade; a `transport.min_tls` below 1.2 admits such a server",
                at: address)
        case .tls(.alertReceived(let alert)) where alert.objectsToParameters && !worksOtherwise:
            return refusal(
                .cipherSuite, nil,
                "\(endpoint) takes none of the suites that the transport policy admits (\(alert))",
                fix: Self.askForModernSuites, at: address)
        case .tls(let failure) where worksOtherwise && failure.objectsToParameters:
            return refusal(
                .weakCrypto, .weakCertificates,
                "\(endpoint) finishes a handshake only with a curve or signature below the floor of EC 256 and SHA-2",
                fix:
                    "ask its operator for P-256 or X25519 and SHA-256; `transport.weak_certificates` admits SHA-1",
                at: address)
        case .tls(.alertReceived(let alert)) where alert.objectsToProtocols:
            return protocolsRejection
        case .tls:
            return .fault(.tlsError, detail: "the TLS handshake with \(endpoint) failed: \(end)")
        default:
            return .fault(
                .connectionTerminated, detail: "the TLS handshake with \(endpoint) was cut short: \(end)")
        }
    }

    /// The handshake ended after the gateway had answered a request for its certificate. Some servers
    /// show their objection only by hanging up, but so does one that restarts, so only an alert is proof.
    func refusal(forUnfinished channel: Channel, at address: SocketAddress?, end: ChannelEnd) -> Refusal {
        switch end {
        case .finished, .truncated, .broken:
            let shown =
                identityName.map { "the identity \($0.quoted)" } ?? "none, as the rule names no identity"
            return .fault(
                .connectionTerminated,
                detail:
                    "\(endpoint) asked for a client certificate, was shown \(shown), and hung up without saying why; if it always does, ask the partner which certificate it expects"
            )
        case .timedOut:
            return .fault(.connectionTimeout, detail: "\(endpoint) did not finish the TLS handshake in time")
        case .tls:
            return refusal(forLost: channel, at: address, end: end)
        }
    }

    /// A connection that had passed has ended before its response did.
    func refusal(forLost channel: Channel, at address: SocketAddress?, end: ChannelEnd) -> Refusal {
        let wasAsked = channel.tls.map { $0.certificateRequests > 0 } ?? false
        switch end {
        case .tls(.alertReceived(let alert))
        where wasAsked && (alert.objectsToCertificate || alert.objectsToParameters):
            return identityRejection(on: channel, at: address, alert: alert)
        case .tls(.signingFailed(let problem)):
            return unavailableIdentity(problem, at: address)
        case .tls(.renegotiationRefused):
            return .fault(
                .renegotiationRefused,
                detail:
                    "\(endpoint) asked to renegotiate TLS, which needs `transport.renegotiation: true` in its rule"
            )
        case .tls(.certificateChanged):
            return refusal(
                .invalidChain, .renegotiation, "\(endpoint) showed another certificate when it renegotiated",
                fix: "ask its operator to use one certificate throughout a connection", at: address)
        case .tls:
            return .fault(.tlsError, detail: "the connection to \(endpoint) failed: \(end)")
        default:
            return .fault(.connectionTerminated, detail: "\(endpoint) did not finish its response: \(end)")
        }
    }

    func unavailableIdentity(_ problem: Problem, at address: SocketAddress? = nil) -> Refusal {
        refusal(
            .identityUnavailable, .identity,
            "the identity \((identityName ?? "").quoted) cannot be used: \(problem.message)",
            fix: problem.hint ?? "see what `pingate identity list` and `pingate doctor` say", at: address)
    }

    private func identityRejection(on channel: Channel, at address: SocketAddress?, alert: Alert) -> Refusal {
        let how = "with the TLS alert \(alert)"
        let issuers = channel.tls?.acceptableIssuers ?? []
        let listed =
            issuers.prefix(5).map(\.quoted).joined(separator: ", ") + (issuers.count > 5 ? " and others" : "")
        let list = issuers.isEmpty ? "" : "; it lists as acceptable issuers \(listed)"
        let detail: String
        let fix: String
        switch identityName {
        case nil:
            detail =
                "\(endpoint) requires a client certificate and the rule names no identity, so it refused \(how)"
            fix = "import one with `pingate identity import`, and name it as the rule's `identity`"
        case let name? where channel.tls?.hasSigned == false:
            detail =
                "\(endpoint) does not take the kind of key that the identity \(name.quoted) has, and refused \(how)"
            fix = "ask the partner which key types it accepts"
        case let name?:
            detail = "\(endpoint) refused the identity \(name.quoted) \(how)"
            fix =
                "check with `pingate identity show` that it is current, and that the partner has registered it"
        }
        var violation = violation(.identityRejected, .identity, detail + list)
        violation.address = address
        violation.chain = channel.tls?.peerChain
        violation.fix = fix
        return .violation(violation, alert: alert)
    }
}
