import Addresses
import PKI
import Support

/// An identity's `renew`: who issues its certificates, and what they are asked for.
package struct RenewalSettings: Hashable, Sendable {
    package enum Issuer: Hashable, Sendable {
        case vault(VaultSettings)
        /// A program and its arguments, to be run in `folder`.
        case command([String], folder: FilePath)
    }

    private enum Key: String, CaseIterable {
        case vault, token, ttl, command, timeout, subject, names
        case keyType = "key_type"
    }

    package let issuer: Issuer
    /// How long the issuer may take to answer.
    package let timeout: Duration
    /// Nil asks again for the subject of the certificate in use.
    package let subject: String?
    package let alternativeNames: [String]
    /// Nil makes a key like the one in use.
    package let keyType: KeyType?

    package var vault: VaultSettings? {
        if case .vault(let settings) = issuer { settings } else { nil }
    }

    init(_ section: Node) throws(Problem) {
        var values: [Key: Node] = [:]
        for field in try section.fields(like: "renew: {command: [./renew]}") {
            values[try field.name(among: Key.self, in: "`renew`")] = field.value
        }
        keyType = try values[.keyType]?.choice(of: KeyType.self)
        if let obstacle = keyType?.algorithm.obstacle {
            throw obstacle.located(at: values[.keyType]?.place ?? section.place)
        }
        timeout = try values[.timeout]?.duration() ?? .minutes(1)
        subject = try values[.subject]?.string("a subject")
        alternativeNames = try (values[.names]?.items ?? []).map { name throws(Problem) in
            try name.string("a DNS name, address, URI or mail address")
        }
        issuer = try Self.issuer(in: values, at: section.place)
    }

    private static func issuer(in values: [Key: Node], at place: SourceLine) throws(Problem) -> Issuer {
        switch (values[.vault], values[.token], values[.command]) {
        case (let url?, let token?, nil):
            return .vault(try VaultSettings(url: url, token: token, life: values[.ttl]))
        case (nil, nil, let command?) where values[.ttl] == nil:
            let words = try command.nonEmptyItems("a program", hint: "write it like [./renew, --quiet]")
            return .command(
                try words.map { word throws(Problem) in try word.string("a program or an argument") },
                folder: command.place.file.folder)
        default:
            throw Problem(
                "`renew` needs either `vault` with `token` and perhaps `ttl`, or else `command`", at: place,
                hint:
                    "write it like {vault: \"https://vault.corp:8200/v1/pki/sign/ROLE\", token: vault/token}"
            )
        }
    }
}

/// Where Vault's PKI signs certificate requests.
package struct VaultSettings: Hashable, Sendable {
    package let url: AbsoluteURL
    /// The keychain item that holds Vault's token.
    package let token: String
    /// The life to ask for. Nil leaves it to Vault's role.
    package let life: Duration?

    fileprivate init(url written: Node, token: Node, life: Node?) throws(Problem) {
        // Cleartext is for a Vault Agent on this machine, so that the token never crosses a network in it.
        guard let url = AbsoluteURL(written.text?.trimmed ?? "", schemes: [.https, .http]),
            url.origin.scheme == .https || url.origin.host.addressOrLoopback?.isLoopback == true,
            url.path.count > 1, url.text == url.withoutQuery
        else {
            throw Problem(
                "`vault` must be the https:// URL of a role's sign endpoint, without a user name or a query",
                at: written.place, hint: "write it like \"https://vault.corp:8200/v1/pki/sign/payments\"")
        }
        self.url = url
        self.token = try token.keychainItem()
        self.life = try life?.duration()
    }
}

/// The keys that the gateway can make, by the names that people choose them by.
package enum KeyType: String, CaseIterable, Sendable {
    case p256, p384, p521, ed25519, rsa2048, rsa3072, rsa4096, mldsa44, mldsa65, mldsa87

    package var algorithm: KeyAlgorithm {
        switch self {
        case .p256: .ec(bits: 256)
        case .p384: .ec(bits: 384)
        case .p521: .ec(bits: 521)
        case .ed25519: .ed25519
        case .rsa2048: .rsa(bits: 2048)
        case .rsa3072: .rsa(bits: 3072)
        case .rsa4096: .rsa(bits: 4096)
        case .mldsa44: .mlDSA(.level44)
        case .mldsa65: .mlDSA(.level65)
        case .mldsa87: .mlDSA(.level87)
        }
    }
}
