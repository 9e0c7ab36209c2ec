import Addresses
import Policy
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
        .fault(
            .tlsError,
            detail:
                "\(endpoint) takes none of the protocols that it was offered by ALPN; unless it speaks HTTP, set `protocol: bytes` and `alpn: [NAME]` with the name that its operator gives"
        )
    }

    /// For an origin that did not answer a hello with TLS. Nil unless its port is usual for a protocol that
    /// begins in cleartext, and the rule does not say so.
    var adviceOnStartTLS: String? {
        guard !rule.payload.usesStartTLS else { return nil }
        switch endpoint.port {
        case 5432, 6432: return "if it is a PostgreSQL server, set `protocol: postgres` for this host"
        case 25, 587, 2525: return "if it is a mail server, set `protocol: smtp` for this host"
        default: return nil
        }
    }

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
