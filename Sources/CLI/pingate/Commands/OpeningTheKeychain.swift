import Arguments
import Installation
import KeyAgent
import KeySource
import Keychain
import Support

extension Invocation {
    func site() throws(Problem) -> KeychainSite { try KeychainSite(config: configFile) }
    func keychain() throws -> any KeychainService { try site().service() }
    func identities() throws -> ClientIdentities { ClientIdentities(in: try keychain()) }
}

extension KeychainSite {
    /// The running agent, or else the keychain itself. Warnings go to the terminal.
    func service() throws(KeychainError) -> any KeychainService & IdentitySource & SecretSource {
        try service(warn: Terminal.warning)
    }
}

/// The identities, CA and secrets of the gateway that `config` describes.
func openIdentitySource(for config: FilePath) throws(Problem) -> any IdentitySource & SecretSource {
    try asProblem { try KeychainSite(config: config).service() }
}
