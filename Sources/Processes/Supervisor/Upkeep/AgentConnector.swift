import Installation
import KeyAgent
import Keychain

/// Holds one thread's connection to the key agent, and connects again after the agent has restarted.
struct AgentConnector {
    static let absent = KeychainError(
        .notAvailable, "the key agent is not running", hint: "see the gateway's log for why")

    private var client: AgentClient?

    mutating func agent(at site: KeychainSite) throws(KeychainError) -> AgentClient {
        if let client, client.isAttached { return client }
        client = try site.agent()
        guard let client else { throw Self.absent }
        return client
    }
}
