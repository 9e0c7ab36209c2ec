import Addresses
import Policy
import Support
import TLS

/// What follows from a rule's `protocol` and `alpn`.
extension Admission {
    /// What the origin of a relay is offered by ALPN.
    var relayProtocols: ApplicationProtocols {
        ApplicationProtocols(rule.payload == .postgres ? ["postgresql"] : rule[RuleKeys.alpn])
    }

    /// What a probe offers by ALPN. An origin may refuse an offer that has none of its protocols.
    var probeProtocols: ApplicationProtocols { rule.payload == .http ? .http1 : relayProtocols }

    /// The origin has answered with the alert `no_application_protocol`.
    var protocolsRejection: Refusal {
        let advice = rule.payload == .bytes ? "set" : "unless it speaks HTTP, set `protocol: bytes` and"
        return .fault(
            .tlsError,
            detail:
                "\(endpoint) takes none of the protocols that it was offered by ALPN; \(advice) `alpn: [NAME]` with the name that its operator gives"
        )
    }

    /// Whether TLS is asked for in cleartext first. The gateway's own requests to such a host, as for a CRL,
    /// are still HTTP.
    var asksForTLS: Bool { destination.handling == .bytes && rule.payload.usesStartTLS }

    /// The origin has answered a hello with something other than TLS.
    func cleartextAnswer(at address: SocketAddress?) -> Refusal {
        if asksForTLS { return cleartextAfterAgreement(at: address) }
        let onPlainHTTP =
            "if it serves HTTP without TLS, use http:// and "
            + SettingAdvice.loosening("transport.cleartext: true")
        let guesses =
            destination.handling == .requests ? [Self.adviceOnSMTP, onPlainHTTP] : [Self.adviceOnSMTP]
        let advice = adviceOnStartTLS ?? "check the port; \(guesses.joined(separator: "; "))"
        return .fault(.tlsError, detail: "\(endpoint) did not answer in TLS; \(advice)")
    }

    func cleartextAfterAgreement(at address: SocketAddress?) -> Refusal {
        refusal(
            .cleartext, .protocol, "\(endpoint) agreed to TLS and then sent more in cleartext",
            fix: "tell its operator: something on the path may be injecting data", at: address)
    }

    /// For an origin that hung up at every hello without a word, as PostgreSQL does on any port.
    var adviceOnHangingUp: String? {
        let mayBePostgres = destination.handling == .bytes && !rule.payload.usesStartTLS
        return adviceOnStartTLS ?? (mayBePostgres ? Self.adviceOnPostgres : nil)
    }

    /// For an origin that did not answer a hello with TLS. Nil unless its port is usual for a protocol that
    /// begins in cleartext, and the rule does not say so.
    var adviceOnStartTLS: String? {
        guard !rule.payload.usesStartTLS else { return nil }
        switch endpoint.port {
        case 5432, 6432: return Self.adviceOnPostgres
        case 25, 587, 2525: return Self.adviceOnSMTP
        default: return nil
        }
    }

    private static let adviceOnPostgres =
        "if it is a PostgreSQL server, set `protocol: postgres` for this host"
    private static let adviceOnSMTP = "if it is a mail server, set `protocol: smtp` for this host"

    /// Callers of other listeners speak TLS or HTTP from their first byte, which a STARTTLS origin does not.
    var tunnelListenerRequired: Refusal {
        refusal(
            .denied, .protocol,
            "\(endpoint) has `protocol: \(rule.payload)`, which only a `tunnel` listener carries",
            fix:
                "add `{tunnel: \"127.0.0.1:PORT\", to: \"\(endpoint)\"}` to `listen`, and connect there without TLS"
        )
    }
}
