import Addresses
import PKI
import Policy
import Support
import TLS

/// Puts into words a handshake or connection that failed after the origin had accepted the offer.
extension Admission {
    /// The handshake ended after the gateway had answered a request for its certificate. Some servers
    /// show their objection only by hanging up, but so does one that restarts, so only an alert is proof.
    func refusal(
        forUnfinished channel: Channel, at address: SocketAddress?, end: ChannelEnd, timeout: Duration
    )
        -> Refusal
    {
        switch end {
        case .finished, .truncated, .broken:
            let advice =
                adviceOnIdentityCurve(on: channel) ?? "ask the partner which certificate it expects"
                + (identityName == nil ? ", \(Self.adviceOnMissingIdentity)" : "")
            let shown =
                identityName.map { "the identity \($0.quoted)" } ?? "none, as the rule names no identity"
            return .fault(
                .connectionTerminated,
                detail:
                    "\(endpoint) asked for a client certificate, was shown \(shown), and hung up without saying why; if it always does, \(advice)"
            )
        case .timedOut:
            return handshakeTimeout(after: timeout)
        case .tls:
            return refusal(forLost: channel, at: address, end: end)
        }
    }

    /// The origin did not get as far as its certificate. No trial looks for the cause, since the caller would
    /// wait as long again for every origin that is down.
    func helloTimeout(after timeout: Duration) -> Refusal {
        let couldAvoidTLS13 = offer.maximumVersion == .tls13 && offer.minimumVersion < .tls13
        let avoidance =
            "if it always hangs at an offer of TLS 1.3, "
            + SettingAdvice.loosening(settingsAvoidingTLS13(reaching: .tls12))
        return handshakeTimeout(
            after: timeout, adding: adviceOnStartTLS ?? (couldAvoidTLS13 ? avoidance : nil))
    }

    func handshakeTimeout(after timeout: Duration, adding advice: String? = nil) -> Refusal {
        let clauses: [String?] = [
            "\(endpoint) did not finish the TLS handshake within \(timeout.withUnit)",
            SettingAdvice.longer(["handshake_timeout"], than: timeout), advice,
        ]
        return .fault(.connectionTimeout, detail: clauses.compactMap(\.self).joined(separator: "; "))
    }

    /// A connection that had passed has ended before its response did.
    func refusal(forLost channel: Channel, at address: SocketAddress?, end: ChannelEnd) -> Refusal {
        let wasAsked = channel.tls.map { $0.certificateRequests > 0 } ?? false
        switch end {
        case .tls(.alertReceived(let alert))
        where wasAsked && (alert.objectsToCertificate || alert.objectsToParameters):
            return identityRejection(on: channel, at: address, alert: alert)
        case .tls(.alertReceived(let alert)) where adviceOnIdentityCurve(on: channel) != nil:
            return identityRejection(on: channel, at: address, alert: alert)
        case .tls(.signingFailed(let problem)):
            return unavailableIdentity(problem, at: address)
        case .tls(.renegotiationRefused):
            return .fault(
                .renegotiationRefused,
                detail: "\(endpoint) asked to renegotiate TLS; to let it, "
                    + SettingAdvice.loosening("transport.renegotiation: true"))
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
            fix = Self.adviceOnMissingIdentity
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
        violation.fix = adviceOnIdentityCurve(on: channel) ?? fix
        return .violation(violation, alert: alert)
    }

    private static let adviceOnMissingIdentity =
        "import one with `pingate identity import partner FILE`, and set `identity: partner` for this host"

    /// An identity on an extra curve can sign only in TLS 1.2 or earlier, and origins take it only if the hello
    /// listed its curve. Nil unless the origin asked for such an identity and one of the two did not hold.
    private func adviceOnIdentityCurve(on channel: Channel) -> String? {
        guard let curve = channel.tls?.identityCurve else { return nil }
        var settings = [setting(admitting: [curve])].compactMap(\.self)
        if channel.tls?.version == .tls13 { settings += settingsAvoidingTLS13(reaching: .tls12) }
        if settings.isEmpty { return nil }
        return "use an identity on P-256 instead of \(curve), or \(SettingAdvice.loosening(settings))"
    }
}
