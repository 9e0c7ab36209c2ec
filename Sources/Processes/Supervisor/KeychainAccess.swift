import KeyAgent
import Keychain
import Policy
import Support

/// What the processes need to know of where a configuration keeps its keychain and the secrets to it.
package protocol KeychainAccess {
    init(config: FilePath, state: FilePath, settings: KeychainSettings)

    /// Where commands reach the agent.
    var socket: FilePath { get }
    /// What the proxy must be unable to open.
    var secretFiles: [FilePath] { get }

    /// Nil if a file gives it.
    func askForSecret() throws(Problem) -> UnlockSecret?
    func agentRules(for configuration: Configuration) throws(Problem) -> AgentRules
    func becomeAgent(rules: AgentRules, secret: UnlockSecret?, locked: Bool) throws(Problem) -> Agent
}
