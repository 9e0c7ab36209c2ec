/// The timeouts that a rule sets in place of those of the top-level `limits`.
package struct RuleTimeouts: Sendable {
    private let connect: Duration?
    private let handshake: Duration?
    private let response: Duration?
    private let stream: Duration?

    /// Nil if the rule sets none.
    package init?(of rule: Rule) {
        connect = rule[RuleKeys.connectTimeout]
        // Whoever gives a partner two seconds to connect does not mean to wait ten for its handshake.
        handshake = rule[RuleKeys.handshakeTimeout] ?? rule[RuleKeys.connectTimeout]
        response = rule[RuleKeys.responseTimeout]
        stream = rule[RuleKeys.streamTimeout]
        if handshake == nil, response == nil, stream == nil { return nil }
    }

    package func applied(to general: Limits) -> Limits {
        var limits = general
        limits.connectTimeout = connect ?? general.connectTimeout
        limits.handshakeTimeout = handshake ?? general.handshakeTimeout
        limits.responseTimeout = response ?? general.responseTimeout
        limits.streamTimeout = stream ?? general.streamTimeout
        return limits
    }
}
