import Support

/// A secret that the gateway adds to requests, so that callers never hold it.
/// It is a class because each request carries its credentials, and a reference is cheap to copy.
package final class Credential: Sendable {
    package indirect enum Source: Sendable {
        /// The name of a keychain item whose value is sent unchanged.
        case secret(String)
        /// The keychain item `secret` holds the password of `user`. Without a user, it holds `USER:PASSWORD`.
        case basic(user: String?, secret: String)
        case oauth(OAuthClient)
        case signature(SignatureSettings)
    }

    package let name: String
    package let place: SourceLine
    package let source: Source
    /// The field that a secret or a token goes in. A signature has `fieldNames` instead.
    package let header: String
    package let prefix: String
    /// Whether the secret is masked where a response repeats it.
    package let redacts: Bool
    /// Whether it is sent even to an origin that misses its report-only pins.
    package let passesPinReports: Bool

    package var client: OAuthClient? {
        if case .oauth(let client) = source { client } else { nil }
    }

    package var isSignature: Bool { if case .signature = source { true } else { false } }

    package var signature: SignatureSettings? {
        if case .signature(let settings) = source { settings } else { nil }
    }

    /// The fields that it sets.
    package var fieldNames: [String] { signature?.fieldNames ?? [header] }

    /// The identity that signs its requests or its assertions.
    package var signingIdentity: String? { signature?.identityName ?? client?.signingIdentity }

    /// The keychain item that the credential needs, as SERVICE/ACCOUNT.
    package var secretName: String? {
        switch source {
        case .secret(let name), .basic(_, let name): name
        case .oauth(let client): client.authentication.secretName
        case .signature(let settings): settings.secretName
        }
    }

    // MARK: Reading

    private enum Kind: String, CaseIterable {
        case header, basic, oauth2, signature

        var usualPrefix: String {
            switch self {
            case .header, .signature: ""
            case .basic: "Basic "
            case .oauth2: "Bearer "
            }
        }

        /// The keys that a credential of this type may have. A signature's scheme adds its own.
        var keys: [String] {
            let common = Key.allCases.filter { $0 != .user }.map(\.rawValue)
            return switch self {
            case .header: common
            case .basic: common + [Key.user.rawValue]
            case .oauth2: (common + OAuthClient.Key.allCases.map(\.rawValue)).distinct
            case .signature: [Key.type.rawValue, Key.despitePinReports.rawValue]
            }
        }
    }

    private enum Key: String, CaseIterable {
        case type, header, prefix, redact, secret, user
        case despitePinReports = "despite_pin_reports"
    }

    init(_ entry: Node.Field) throws(Problem) {
        name = entry.key
        place = entry.place
        guard (1...128).contains(name.utf8.count), name.printable == name, name.lowercased() != "none" else {
            throw Problem(
                "\(name.quoted) cannot be a credential's name", at: place,
                hint: "use up to 128 visible characters, other than the word `none`")
        }
        // The error of `fields(like:)` would repeat a secret that was pasted here, so this words its own.
        guard case .map(let fields) = entry.value.content,
            let kind = try fields.first(where: { $0.key == "type" })?.value.choice(of: Kind.self)
        else {
            throw Problem(
                "the credential \(name.quoted) needs a `type`: header, basic, oauth2 or signature", at: place,
                hint: "write it like {type: header, prefix: \"Bearer \", secret: SERVICE/ACCOUNT}")
        }
        let known = kind.keys
        if kind != .signature, let stray = fields.first(where: { !known.contains($0.key) }) {
            throw stray.unknown(in: "a credential of type \(kind)", known: known)
        }
        let values = CredentialFields<Key>(fields, of: entry)
        passesPinReports = try values[.despitePinReports]?.boolean() ?? false
        switch kind {
        case .header: source = .secret(try values.required(.secret).keychainItem())
        case .basic:
            source = try .basic(
                user: values[.user]?.userName(), secret: values.required(.secret).keychainItem())
        case .oauth2:
            var client = try OAuthClient(CredentialFields(fields, of: entry))
            client.passesPinReports = passesPinReports
            client.takesAnyTokenType = values[.prefix] != nil
            source = .oauth(client)
        case .signature:
            source = .signature(try SignatureSettings(fields, of: entry, commonKeys: known))
        }
        header = try values[.header].map(Self.header) ?? "Authorization"
        prefix = try values[.prefix].map(Self.prefix) ?? kind.usualPrefix
        redacts = try values[.redact]?.boolean() ?? false
    }

    static func header(_ node: Node) throws(Problem) -> String {
        let name = try node.string("a header's name")
        guard FixedHeader.isName(name) else {
            throw Problem(
                "this is not a header's name", at: node.place,
                hint: "write the name alone, like X-Api-Key; text before the secret goes in `prefix`")
        }
        guard !FixedHeader.isReserved(name), name.lowercased() != "accept-encoding" else {
            throw Problem(
                "the header \(name) cannot carry a credential", at: node.place,
                hint: "name the one that the API reads, like Authorization")
        }
        return name
    }

    static func prefix(_ node: Node) throws(Problem) -> String {
        if node.isNull { return "" }
        guard let text = node.text, text.utf8.count <= 256,
            text.utf8.allSatisfy({ (0x20..<0x7F).contains($0) })
        else {
            throw Problem(
                "a prefix is up to 256 characters of printable ASCII", at: node.place,
                hint: "write it like \"Bearer \", in quotes to keep the space")
        }
        return text
    }
}

extension Node {
    fileprivate func userName() throws(Problem) -> String {
        let user = try string("a user name")
        guard !user.contains(":"), user.printable == user else {
            throw Problem(
                "a user name cannot have a colon or a control character", at: place,
                hint: "write the name alone; the password goes in the keychain")
        }
        return user
    }
}
