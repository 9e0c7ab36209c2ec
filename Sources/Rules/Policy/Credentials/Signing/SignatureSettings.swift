import PKI
import Support

/// A credential of the type `signature`: which key signs each request, and by which scheme.
package struct SignatureSettings: Hashable, Sendable {
    package enum Scheme: Hashable, Sendable {
        case messageSignature(MessageSignatureSettings)
        case cavage(CavageSettings)
        case openBanking(OpenBankingSettings)
        case aws(AWSSettings)
        case hmac(HMACSettings)
    }

    package enum KeyLocation: Hashable, Sendable, CustomStringConvertible {
        /// A private key, which stays in the key agent.
        case identity(String)
        /// A shared secret: a keychain item, and how its text stands for the key's bytes.
        case secret(String, SecretEncoding)

        package var description: String {
            switch self {
            case .identity(let name): "the identity \(name)"
            case .secret(let name, _): "the secret \(name)"
            }
        }
    }

    package enum SecretEncoding: String, CaseIterable, Sendable { case text, base64, hex }

    /// The values of `scheme`.
    package enum SchemeName: String, CaseIterable, Sendable {
        case rfc9421, cavage, hmac
        case berlinGroup = "berlin-group"
        case openBanking = "uk-open-banking"
        case aws = "aws-sigv4"
    }

    package let schemeName: SchemeName
    package let scheme: Scheme
    package let key: KeyLocation

    package var identityName: String? { if case .identity(let name) = key { name } else { nil } }
    var secretName: String? { if case .secret(let name, _) = key { name } else { nil } }

    /// The fields that carry the signature, or describe it. There is at least one.
    package var fieldNames: [String] {
        switch scheme {
        case .messageSignature: ["Signature", "Signature-Input"]
        case .cavage(let settings): [settings.header] + [settings.certificateHeader].compactMap(\.self)
        case .openBanking(let settings): [settings.header]
        case .aws: ["Authorization"]
        case .hmac(let settings): settings.headers.map(\.name)
        }
    }

    /// The algorithm and the key ID with which an identity signs. Throws if its key cannot serve.
    package func terms(for certificate: Certificate, canUsePSS: Bool) throws(Problem)
        -> (algorithm: SigningAlgorithm, keyID: String)
    {
        guard let key = certificate.publicKey else { throw Problem("its certificate's key cannot be read") }
        let algorithm = try algorithms.first(fitting: key, canUsePSS: canUsePSS)
        return (algorithm, try keyID?.text(for: certificate) ?? "")
    }

    /// The name by which the partner knows the key. Nil for a scheme that sends none.
    package var keyID: KeyID? {
        switch scheme {
        case .messageSignature(let settings): settings.keyID
        case .cavage(let settings): settings.keyID
        case .openBanking(let settings): settings.keyID
        case .aws, .hmac: nil
        }
    }

    /// The algorithms that an identity may sign with, in order of preference.
    private var algorithms: [SigningAlgorithm] {
        switch scheme {
        case .messageSignature(let settings): settings.algorithms
        case .cavage(let settings): settings.algorithms
        case .openBanking: [.rsaPSSSHA256]
        case .aws, .hmac: []
        }
    }
}

extension SignatureSettings {
    enum Key: String, CaseIterable {
        case scheme, identity, secret, algorithm, components, digest, header, prefix, label, tag, nonce,
            issuer
        case b64, region, service, message, headers, hash
        case secretEncoding = "secret_encoding"
        case keyID = "key_id"
        case optionalComponents = "optional_components"
        case algorithmLabel = "algorithm_label"
        case digestLabel = "digest_label"
        case certificateHeader = "certificate_header"
        case expiresIn = "expires_in"
        case trustAnchor = "trust_anchor"
        case accessKeyID = "access_key_id"
        case unsignedPayload = "unsigned_payload"
    }

    typealias Values = CredentialFields<Key>

    /// `commonKeys` are those that a credential of any type may have.
    init(_ fields: [Node.Field], of entry: Node.Field, commonKeys: [String]) throws(Problem) {
        let values = Values(fields, of: entry)
        let choices = SchemeName.allCases.map(\.rawValue).joined(separator: ", ")
        schemeName = try values.required(.scheme, because: ": one of \(choices)").choice(of: SchemeName.self)
        let known = commonKeys + schemeName.keys.map(\.rawValue)
        if let stray = fields.first(where: { !known.contains($0.key) }) {
            throw stray.unknown(in: "a signature of the scheme \(schemeName.rawValue)", known: known)
        }
        key = try Self.key(values, for: schemeName)
        switch schemeName {
        case .rfc9421: scheme = .messageSignature(try MessageSignatureSettings(values))
        case .cavage: scheme = .cavage(try CavageSettings(values, preset: .plain))
        case .berlinGroup: scheme = .cavage(try CavageSettings(values, preset: .berlinGroup))
        case .openBanking: scheme = .openBanking(try OpenBankingSettings(values))
        case .aws: scheme = .aws(try AWSSettings(values))
        case .hmac: scheme = .hmac(try HMACSettings(values))
        }
        if identityName == nil, keyID?.fixedText == nil, let node = values[.keyID] {
            throw Problem(
                "this `key_id` is made from a certificate, and a secret has none", at: node.place,
                hint: "write the ID itself")
        }
    }

    private static func key(_ values: Values, for scheme: SchemeName) throws(Problem) -> KeyLocation {
        if scheme.keys.contains(.identity), values[.secret] == nil {
            try values.refuse(.secretEncoding, needing: "a `secret`")
            return .identity(try values.required(.identity).string("an identity's name"))
        }
        try values.refuse(.identity, needing: "no `secret`")
        return try .secret(
            values.required(.secret).keychainItem(),
            values[.secretEncoding]?.choice(of: SecretEncoding.self) ?? .text)
    }
}

extension Credential {
    /// How `explain` and the console describe a signature. Nil for any other credential.
    package var signatureJSON: JSON? {
        signature.map { ["credential": name, "scheme": $0.schemeName.rawValue, "identity": $0.identityName] }
    }
}

extension SignatureSettings.SchemeName {
    fileprivate var keys: [SignatureSettings.Key] {
        let overFields: [SignatureSettings.Key] = [
            .scheme, .identity, .keyID, .components, .optionalComponents, .algorithm, .algorithmLabel,
            .digest,
        ]
        let cavage = overFields + [.header, .prefix, .digestLabel, .certificateHeader]
        return switch self {
        case .rfc9421: overFields + [.secret, .secretEncoding, .label, .tag, .nonce, .expiresIn]
        case .cavage: cavage + [.secret, .secretEncoding]
        case .berlinGroup: cavage
        case .openBanking: [.scheme, .identity, .keyID, .issuer, .trustAnchor, .b64, .header]
        case .aws: [.scheme, .secret, .accessKeyID, .region, .service, .unsignedPayload]
        case .hmac: [.scheme, .secret, .secretEncoding, .message, .headers, .hash]
        }
    }
}

extension Node {
    /// Text that goes into a header, perhaps between quotes.
    func headerText(_ wanted: String) throws(Problem) -> String {
        let text = try string(wanted)
        guard text.utf8.count <= 1024, text.utf8.allSatisfy({ (0x20..<0x7F).contains($0) }),
            !text.contains("\""), !text.contains("\\")
        else {
            throw unexpected(
                wanted, hint: "use up to 1024 characters of printable ASCII, without a quote or a backslash")
        }
        return text
    }

    /// One word that goes into a header without quotes.
    func headerWord(_ wanted: String) throws(Problem) -> String {
        let text = try string(wanted)
        guard text.utf8.count <= 128, text.utf8.allSatisfy(\.isUnreservedInURL) else {
            throw unexpected(wanted, hint: "use only letters, digits, hyphens, dots and underscores")
        }
        return text
    }
}
