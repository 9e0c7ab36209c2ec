import Keychain
import PKI
import Support

/// Each `UpkeepRequest` that has an answer, with that answer's type. `Keychain` says what they do.
extension KeychainService {
    package func trail(of name: String) throws(KeychainError) -> [IdentityEvent] {
        try ask(.upkeep(.trail(name)))
    }

    /// The version that waits to be put in use, with the means to sign as it.
    package func successor(ofIdentity name: String) throws(Problem) -> Identity {
        try identity(.identity(name), describedBy: .upkeep(.successor(name)))
    }

    package func activateIdentity(named name: String) throws(KeychainError) -> Attributes {
        try ask(.upkeep(.activate(name)))
    }

    package func rollBackIdentity(named name: String) throws(KeychainError) -> Attributes {
        try ask(.upkeep(.rollBack(name)))
    }

    package func takeIdentity(
        _ key: KeyMaterial, chain: [Certificate], named name: String, from source: String
    )
        throws(KeychainError) -> IdentityEvent?
    {
        try ask(.upkeep(.takeIdentity(name, key, chain: chain.map(\.der), source: source)))
    }

    package func takeSecret(_ value: Secret, named name: String) throws(KeychainError) -> Bool {
        try ask(.upkeep(.takeSecret(name, value)))
    }

    package func hasSecret(named name: String) throws(KeychainError) -> Bool {
        try ask(.upkeep(.hasSecret(name)))
    }

    package func renewalStanding(of name: String) throws(KeychainError) -> RenewalStanding {
        try ask(.upkeep(.standing(name)))
    }

    package func vaultToken(in item: String) throws(KeychainError) -> [UInt8] {
        try ask(.upkeep(.vaultToken(item)))
    }

    package func beginRenewal(of name: String, _ plan: RenewalPlan) throws(KeychainError) -> [UInt8]? {
        try ask(.upkeep(.beginRenewal(name, plan)))
    }

    package func finishRenewal(of name: String, with answer: RenewalAnswer, from source: String)
        throws(KeychainError) -> IdentityEvent?
    {
        try ask(.upkeep(.finishRenewal(name, answer, source: source)))
    }
}
