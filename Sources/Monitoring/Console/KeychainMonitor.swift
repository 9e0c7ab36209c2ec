import EventLoop
import KeySource
import PKI
import Support

/// Asks the key agent how it is doing. Whether the agent answers is checked separately from its identities,
/// so that neither many identities nor a slow one can make the gateway unready.
final class KeychainMonitor {
    enum Scope {
        /// The same small amount of work however many identities there are.
        case someIdentities
        case allIdentities
    }

    private let status: GatewayStatus
    private let survey: IdentitySurvey
    private let agent: SharedFetch<KeychainFacts>
    private let sample: SharedFetch<Void>
    private let everything: SharedFetch<Void>

    init(on loop: EventLoop, status: GatewayStatus, keys: any IdentitySource) {
        let survey = IdentitySurvey(of: keys)
        self.status = status
        self.survey = survey
        agent = SharedFetch(on: loop) { KeychainFacts(reading: keys, for: status.current, reusing: $0) }
        // Half of the second that an orchestrator's probe usually allows.
        sample = SharedFetch(on: loop, timeout: .milliseconds(500)) { _ in
            if let version = try? KeychainFacts.Version(of: keys, for: status.current) {
                survey.refreshSample(to: version)
            }
        }
        everything = SharedFetch(on: loop) { _ in
            if let version = try? KeychainFacts.Version(of: keys, for: status.current) {
                survey.refreshAll(to: version)
            }
        }
    }

    func consoleToken() async -> ConsoleToken? { await agent.read().latest?.token }

    func report(checking scope: Scope) async -> StatusReport {
        let reading = await agent.read()
        survey.expect(status.current.configuration.identityNames)
        if reading.isFresh {
            switch scope {
            case .someIdentities: _ = await sample.read()
            case .allIdentities: _ = await everything.read()
            }
        }
        return StatusReport(
            of: status, keychain: reading.latest, identities: survey.findings,
            isAgentAnswering: reading.isFresh)
    }
}
