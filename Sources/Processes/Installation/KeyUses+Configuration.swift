import KeyAgent
import Policy
import Support

extension KeyUses {
    /// An identity that signs requests or grants may sign only what the configuration uses it for. So a seal
    /// makes no handshake unless a rule names it too.
    init(_ configuration: Configuration) {
        var uses: [String: [KeyUse]] = [:]
        let credentials = configuration.credentials.all
        for credential in credentials {
            guard let identity = credential.signingIdentity, let use = KeyUse(credential) else { continue }
            uses[identity, default: []].append(use)
        }
        guard !uses.isEmpty else {
            self.init()
            return
        }
        for identity in credentials.compactMap(\.client?.authentication.signingIdentity) {
            uses[identity]?.append(.clientAssertion)
        }
        for identity in Set(configuration.rules.identityUses.map(\.name)) {
            uses[identity]?.append(.handshake)
        }
        self.init(uses.mapValues(\.distinct))
    }
}

extension KeyUse {
    /// Nil for a credential that signs neither requests nor grants with a private key.
    fileprivate init?(_ credential: Credential) {
        if let client = credential.client, let grant = client.bearerGrant {
            self = .bearerGrant(issuer: client.id, subject: grant.subject)
            return
        }
        switch credential.signature?.scheme {
        case .cavage(let settings): self = .cavage(Components(settings.components))
        case .messageSignature(let settings): self = .messageSignature(Components(settings.components))
        case .openBanking(let settings): self = .openBanking(issuer: settings.issuer)
        case .aws, .hmac, nil: return nil
        }
    }
}

extension KeyUse.Components {
    fileprivate init(_ covered: CoveredComponents) {
        self.init(required: covered.required, optional: covered.optional)
    }
}
