import KeyAgent
import Policy

extension UpkeepRules {
    package init(_ configuration: Configuration) {
        self.init()
        identitiesFromFiles = Set(configuration.identities.filter { $0.renewal == nil }.map(\.name))
        renewedIdentities = Set(configuration.identities.filter { $0.renewal != nil }.map(\.name))
        secretsFromFiles = Set(configuration.secrets.map(\.name))
        vaultTokens = configuration.renewalTokenNames
    }
}
