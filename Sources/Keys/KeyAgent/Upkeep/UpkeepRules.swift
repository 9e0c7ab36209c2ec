import Keychain

/// What the user who runs `serve` may keep fresh through an agent that runs by itself: the entries under
/// `identities` and `secrets` in the agent's own configuration. The proxy's connection never has these rights.
package struct UpkeepRules: Sendable, Equatable, Packable {
    package var identitiesFromFiles: Set<String> = []
    package var renewedIdentities: Set<String> = []
    /// Keychain items, as SERVICE/ACCOUNT, that may be written.
    package var secretsFromFiles: Set<String> = []
    /// Keychain items that may be read.
    package var vaultTokens: Set<String> = []

    package init() {}

    func allows(_ request: UpkeepRequest) -> Bool {
        switch request {
        case .trail, .stage, .successor, .activate, .rollBack: false
        case .takeIdentity(let name, let key, _, _):
            identitiesFromFiles.contains(name) && key.isPlainKey
        case .takeSecret(let name, _), .hasSecret(let name): secretsFromFiles.contains(name)
        case .standing(let name): identitiesFromFiles.contains(name) || renewedIdentities.contains(name)
        case .vaultToken(let item): vaultTokens.contains(item)
        case .beginRenewal(let name, _), .finishRenewal(let name, _, _), .abandonRenewal(let name, _, _):
            renewedIdentities.contains(name)
        }
    }

    package func pack(into packer: inout Packer) {
        for names in [identitiesFromFiles, renewedIdentities, secretsFromFiles, vaultTokens] {
            packer.put(names.sorted())
        }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        identitiesFromFiles = Set(try [String](from: &unpacker))
        renewedIdentities = Set(try [String](from: &unpacker))
        secretsFromFiles = Set(try [String](from: &unpacker))
        vaultTokens = Set(try [String](from: &unpacker))
    }
}
