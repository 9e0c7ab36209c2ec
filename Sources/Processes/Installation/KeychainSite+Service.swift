import Glibc
import KeyAgent
import KeySource
import Keychain
import Support

/// How a command reaches the keychain: through the key agent if one is running, or else in its own process.
extension KeychainSite {
    /// A connection to the key agent. Nil if no agent is running.
    package func agent() throws(KeychainError) -> AgentClient? {
        guard let connection = try AgentClient.dial(socket) else { return nil }
        // The timeout is long enough for a token to make a key, or for other writers to finish.
        let client = AgentClient(timeout: .seconds(60))
        try failing(as: .notAvailable) { try client.attach(connection) }
        return client
    }

    /// The running agent, or else the keychain itself. `warn` is called if a fleet's database cannot be read.
    package func service(warn: (Problem) -> Void) throws(KeychainError)
        -> any KeychainService & IdentitySource & SecretSource
    {
        if let agent = try agent() { return agent }
        let keychain = try unlock().keychain
        do {
            _ = try keychain.followFleet()
        } catch {
            warn(error.problem.withConsequence("this replica's keychain may be out of date"))
        }
        // With no agent running, nobody else has done this. A failure is no concern of the command's.
        try? keychain.settleVersions()
        return session(on: keychain)
    }

    /// The running agent, or else the keychain itself. Fails rather than ask for a passphrase or PIN.
    package func unattendedService() throws -> any KeychainService & SecretSource {
        if let agent = try agent() { return agent }
        guard file(holding: try unlockKind()) != nil else {
            throw Problem("no file holds the keychain's passphrase or PIN")
        }
        return session(on: try unlock().keychain)
    }

    /// Answers requests in this process as the agent would, with the rights of the keychain's owner.
    func session(on keychain: Keychain) -> Session {
        // A command exits straight after its last use of a key, so it waits longer for that use to be logged.
        let log = KeyUseLog(in: state.path, timeout: .seconds(10))
        return Session(keychain, role: .user(.owner), caller: "uid \(geteuid())", log: log, keyUses: keyUses)
    }
}
