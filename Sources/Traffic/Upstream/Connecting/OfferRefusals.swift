import Addresses
import PKI
import Policy
import Support
import TLS

/// What an origin chose when it was offered everything, after it had turned the rule's offer down.
struct TrialHandshake {
    /// The highest version offered. It differs from the rule's only if the origin would not take that.
    let maximumVersion: TLSVersion
    let choice: Negotiated
    let chain: [Certificate]
}

/// Puts a rejected offer into words that name the requirement missed, and the setting that would lift it.
extension Admission {
    /// The origin and the gateway found nothing in common. `trial` is nil if the origin took no offer at all.
    func refusal(forRejectedOffer end: ChannelEnd, trial: TrialHandshake?, at address: SocketAddress?)
        -> Refusal
    {
        let found = diagnosis(of: end, trial: trial, at: address)
        guard case .violation(var violation, _) = found else { return found }
        violation.chain = trial?.chain
        return .violation(violation)
    }

    /// Nil if the rule admits this version.
    package func shortfall(of version: TLSVersion, at address: SocketAddress?) -> Refusal? {
        guard let setting = setting(admitting: version) else { return nil }
        let how =
            destination.handling == .passthrough
            ? "and the caller agreed on TLS \(version)" : "speaks TLS \(version) at best"
        return refusal(
            .tlsVersion, .minTLS,
            "\(endpoint) \(how), and `transport.min_tls` requires \(rule.transport.minimumVersion)",
            fix: "ask its operator to upgrade, or \(SettingAdvice.loosening(setting))", at: address)
    }

    /// Nil if the rule admits all that a handshake settled on.
    func shortfall(of choice: Negotiated, at address: SocketAddress?) -> Refusal? {
        if let refusal = classicalExchange(in: choice, at: address) { return refusal }
        if let refusal = shortfall(of: choice.version, at: address) { return refusal }
        if let setting = setting(admitting: choice.extraCurves) {
            let curves = choice.extraCurves.map(\.description).joined(separator: " and ")
            return refusal(
                .cipherSuite, .extraCurves,
                "\(endpoint) uses \(curves), which is not among the curves offered",
                fix: "ask its operator for P-256 or X25519, or \(SettingAdvice.loosening(setting))",
                at: address)
        }
        if !offer.includes(suite: choice.suite) { return refusal(forSuite: choice.suite, at: address) }
        if !choice.hasSecureRenegotiation, !offer.admitsLegacyServers { return legacyServer(at: address) }
        return nil
    }

    /// Nil unless the rule requires a post-quantum key exchange, and the origin made another.
    private func classicalExchange(in choice: Negotiated, at address: SocketAddress?) -> Refusal? {
        guard rule[RuleKeys.postQuantum], !choice.isPostQuantum else { return nil }
        return refusal(
            .cipherSuite, .postQuantum,
            "\(endpoint) exchanges keys with \(choice.group ?? "RSA") in TLS \(choice.version), and "
                + "`transport.post_quantum` requires ML-KEM",
            fix: "ask its operator to enable X25519MLKEM768, or "
                + SettingAdvice.loosening("transport.post_quantum: false"),
            at: address)
    }

    /// The value of `transport.extra_curves` that adds these curves. Nil if the rule has them all.
    func setting(admitting curves: [ExtraCurve]) -> String? {
        let listed = rule[RuleKeys.extraCurves]
        if curves.allSatisfy(listed.contains) { return nil }
        return "\(Setting.extraCurves): \(SettingAdvice.list((listed + curves).distinct.map(\.description)))"
    }

    private func setting(admitting version: TLSVersion) -> String? {
        version < rule.transport.minimumVersion ? "\(Setting.minTLS): \"\(version)\"" : nil
    }

    /// The settings that keep a handshake below TLS 1.3, where the origin then chooses `version`.
    func settingsAvoidingTLS13(reaching version: TLSVersion) -> [String] {
        ["\(Setting.maxTLS): \"1.2\"", setting(admitting: version)].compactMap(\.self)
    }

    private func diagnosis(of end: ChannelEnd, trial: TrialHandshake?, at address: SocketAddress?) -> Refusal
    {
        // The origin took the rest of the offer, so whatever else it preferred in the trial is beside the point.
        if case .tls(.legacyServer) = end { return legacyServer(at: address) }
        if case .tls(.alertReceived(let alert)) = end, alert.objectsToProtocols { return protocolsRejection }
        guard let trial else {
            if case .tls(.alertReceived) = end { return refusal(withoutTrial: end, at: address) }
            guard let advice = adviceOnHangingUp else { return refusal(withoutTrial: end, at: address) }
            return fault(for: end, adding: "; \(advice)")
        }
        if let refusal = classicalExchange(in: trial.choice, at: address) { return refusal }
        if trial.maximumVersion < offer.maximumVersion { return intolerance(end, choosing: trial.choice) }
        if trial.maximumVersion > offer.maximumVersion, trial.choice.version > offer.maximumVersion {
            return refusal(
                .tlsVersion, .maxTLS,
                "\(endpoint) needs TLS \(trial.choice.version), and `transport.max_tls` stops at \(offer.maximumVersion)",
                fix: "set `transport.max_tls: \"\(trial.choice.version)\"` for this host", at: address)
        }
        if let refusal = shortfall(of: trial.choice, at: address) { return refusal }
        guard case .tls(let failure) = end, failure.objectsToParameters else { return fault(for: end) }
        let exception = ", or \(SettingAdvice.loosening("transport.weak_certificates: true"))"
        return refusal(
            .weakCrypto, .weakCertificates,
            "\(endpoint) finishes a handshake only with a curve or signature below the floor of EC 256 and SHA-2",
            fix: "ask its operator for P-256 or X25519 and SHA-256"
                + (trial.choice.isSignedWithSHA1 ? exception : ""),
            at: address)
    }

    /// The origin turned down every offer, so no setting of the offer would help.
    private func refusal(withoutTrial end: ChannelEnd, at address: SocketAddress?) -> Refusal {
        let tooOld = refusal(
            .tlsVersion, .minTLS,
            "\(endpoint) does not speak TLS \(offer.minimumVersion) or later, which `transport.min_tls` requires",
            fix: "ask its operator to upgrade", at: address)
        switch end {
        case .tls(.unsupportedVersion):
            return tooOld
        case .tls(.alertReceived(let alert)) where alert.objectsToVersion:
            return tooOld
        case .tls(.alertReceived(let alert)) where alert.objectsToParameters:
            return refusal(
                .cipherSuite, nil,
                "\(endpoint) takes none of the suites that the transport policy admits (\(alert))",
                fix: Self.askForModernSuites + Self.adviceOnOldLibrary, at: address)
        default:
            return fault(for: end)
        }
    }

    /// It stays a fault, because an origin that is restarting can look the same.
    private func intolerance(_ end: ChannelEnd, choosing choice: Negotiated) -> Refusal {
        var settings = settingsAvoidingTLS13(reaching: choice.version)
        if let curves = setting(admitting: choice.extraCurves) { settings.append(curves) }
        return fault(
            for: end,
            adding: "; it took an offer without TLS 1.3, so if it always does this, ask its operator to "
                + "upgrade, or \(SettingAdvice.loosening(settings))")
    }

    private func fault(for end: ChannelEnd, adding advice: String = "") -> Refusal {
        guard case .tls(let failure) = end else {
            return .fault(
                .connectionTerminated,
                detail: "the TLS handshake with \(endpoint) was cut short: \(end)\(advice)")
        }
        return .fault(
            .tlsError,
            detail: "the TLS handshake with \(endpoint) failed: \(end)\(Self.advice(on: failure))\(advice)")
    }

    private static func advice(on failure: TLSFailure) -> String {
        switch failure {
        case .oversizedMessage:
            "; the most that can be allowed is `limits.chain_bytes: \(Limits.chainBytesRange.upperBound)`"
        case .alertReceived(let alert) where alert.objectsToName:
            "; confirm with the partner which name it expects, and "
                + SettingAdvice.loosening("server_name: NAME")
        default:
            ""
        }
    }

    private func legacyServer(at address: SocketAddress?) -> Refusal {
        refusal(
            .tlsVersion, .secureRenegotiation,
            "\(endpoint) lacks secure renegotiation (RFC 5746), which any current TLS server has",
            fix: "ask its operator to upgrade, or "
                + SettingAdvice.loosening("transport.secure_renegotiation: false"),
            at: address)
    }

    private func refusal(forSuite suite: String, at address: SocketAddress?) -> Refusal {
        var relaxed = offer
        relaxed.requiresForwardSecrecy = false
        guard relaxed.includes(suite: suite) else {
            return refusal(
                .cipherSuite, nil,
                "\(endpoint) takes only suites such as \(suite), which the transport policy does not admit",
                fix: Self.askForModernSuites, at: address)
        }
        return refusal(
            .cipherSuite, .forwardSecrecy,
            "\(endpoint) takes only suites such as \(suite), without the forward secrecy that `transport.forward_secrecy` requires",
            fix: "ask its operator to enable ECDHE, or "
                + SettingAdvice.loosening("transport.forward_secrecy: false"),
            at: address)
    }

    private static let askForModernSuites = "ask its operator to enable TLS 1.3, or ECDHE with AES-GCM"

    /// An origin that is wholly post-quantum turns an older library down with the same alert.
    private static let adviceOnOldLibrary =
        PostQuantum.isAvailable
        ? "" : "; " + PostQuantum.missing(for: "an origin that has only ML-KEM or ML-DSA").message
}
