import Addresses
import EventLoop
import Policy
import Support
import TLS

/// Why an origin that was asked for TLS in cleartext did not get as far as a handshake.
enum StartTLSFailure: Error {
    /// It will not do TLS. `answer` is the code with which it said so.
    case declined(answer: String)
    /// It turned the connection away, whether or not it does TLS.
    case turnedAway(answer: String)
    /// It does not speak the rule's protocol.
    case malformed
    /// More bytes followed its agreement, where only a handshake may.
    case cleartextAfterAgreement
    case ended(ChannelEnd)
}

/// TLS that begins inside a protocol. Anyone on the path can write what comes before the handshake, so none
/// of it is kept, passed to the caller or quoted in a record.
extension OriginConnector {
    /// Closes the channel if it throws.
    func askForTLSIfNeeded(on channel: Channel) async throws(Refusal) {
        guard admission.asksForTLS else { return }
        channel.deadline = handshakeDeadline
        do throws(StartTLSFailure) {
            switch admission.rule.payload {
            case .http, .bytes: return
            case .postgres: try await PostgresStartTLS.ask(on: channel)
            case .smtp: try await SMTPStartTLS.ask(on: channel)
            }
            guard channel.input.isEmpty else { throw .cleartextAfterAgreement }
        } catch {
            channel.close()
            throw refusal(for: error)
        }
    }

    private func refusal(for failure: StartTLSFailure) -> Refusal {
        let endpoint = admission.endpoint
        // Only advice is written as `key: value`, so that nobody pastes what the rule has already.
        let spoken = "the protocol \(admission.rule.payload)"
        let otherwise = "if TLS begins at once on that port, set `protocol: bytes`"
        switch failure {
        case .declined(let answer):
            return admission.refusal(
                .cleartext, .protocol, "\(endpoint) declined TLS, answering \(answer)",
                fix: "ask its operator to enable TLS, and whether something on the path removes it",
                at: address)
        case .cleartextAfterAgreement:
            return admission.cleartextAfterAgreement(at: address)
        case .turnedAway(let answer):
            return .fault(
                .connectionRefused,
                detail: "\(endpoint) turned the connection away before TLS, answering \(answer)")
        case .malformed:
            return .fault(.badResponse, detail: "\(endpoint) does not speak \(spoken); \(otherwise)")
        case .ended(.timedOut):
            let timeout = limits.handshakeTimeout
            return .fault(
                .connectionTimeout,
                detail:
                    "\(endpoint) did not agree to TLS in \(spoken) within \(timeout.withUnit); \(otherwise); "
                    + SettingAdvice.longer(["handshake_timeout"], than: timeout))
        case .ended(let end):
            return .fault(
                .connectionTerminated,
                detail: "\(endpoint) did not agree to TLS in \(spoken): \(end); \(otherwise)")
        }
    }
}
