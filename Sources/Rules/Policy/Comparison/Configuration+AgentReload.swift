import Support

extension Configuration {
    /// The keychain items that a key agent which runs by itself refuses until `pingate agent reload`, in words.
    /// It cannot watch the files, and serves only the uses that they named when it last read them.
    func itemsNeedingAgentReload(since old: Configuration) -> [String] {
        guard keychain.agentSocket != nil else { return [] }
        return keychainUses.subtracting(old.keychainUses).map(\.item.description).distinct.sorted()
    }

    private var keychainUses: Set<KeychainUse> {
        var uses = rules.identityUses.map { KeychainUse(.identity($0.name), for: .handshakes) }
        uses += secretNames.union(renewalTokenNames).map { KeychainUse(.secret($0), for: .reading) }
        uses += credentials.loginNames.map { KeychainUse(.login($0), for: .updating) }
        uses += identities.map { KeychainUse(.identity($0.name), for: .updating) }
        uses += secrets.map { KeychainUse(.secret($0.name), for: .updating) }
        uses += credentials.all.compactMap { credential in
            let purpose = KeychainUse.Purpose.signing(
                credential.signature?.scheme, client: credential.client?.id,
                subject: credential.client?.bearerGrant?.subject)
            return credential.signingIdentity.map { KeychainUse(.identity($0), for: purpose) }
        }
        return Set(uses)
    }
}

/// Something in the keychain, as a sentence names it.
enum KeychainItemName: Hashable, CustomStringConvertible {
    case identity(String)
    case secret(String)
    /// The tokens of the credential with this name.
    case login(String)

    var description: String {
        switch self {
        case .identity(let name): "the identity \(name)"
        case .secret(let name): "the secret \(name)"
        case .login(let name): "the login of \(name)"
        }
    }
}

private struct KeychainUse: Hashable {
    enum Purpose: Hashable {
        case handshakes, reading, updating
        /// The agent signs only messages of the shape that these give.
        case signing(SignatureSettings.Scheme?, client: String?, subject: String?)
    }

    let item: KeychainItemName
    let purpose: Purpose

    init(_ item: KeychainItemName, for purpose: Purpose) {
        self.item = item
        self.purpose = purpose
    }
}
