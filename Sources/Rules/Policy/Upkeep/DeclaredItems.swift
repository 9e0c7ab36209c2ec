import Support

/// An entry under `identities`: an identity that the gateway keeps fresh by itself.
package struct DeclaredIdentity: Hashable, Sendable {
    package enum Source: Hashable, Sendable {
        /// `key` is nil if the certificate's file holds the key too.
        case files(certificate: FilePath, key: FilePath?)
        case renewal(RenewalSettings)
    }

    private enum Key: String, CaseIterable {
        case certificate, key, renew
    }

    package let name: String
    package let source: Source
    package let place: SourceLine

    init(_ entry: Node.Field) throws(Problem) {
        name = entry.key
        place = entry.place
        var values: [Key: Node] = [:]
        for field in try entry.value.fields(like: "{certificate: tls.crt, key: tls.key}") {
            values[try field.name(among: Key.self, in: "an identity")] = field.value
        }
        guard !name.isEmpty, name == name.printable.trimmed else {
            throw Problem("\(name.quoted) cannot name an identity", at: place, hint: "use plain text")
        }
        switch (values[.certificate], values[.key], values[.renew]) {
        case (let certificate?, let key, nil):
            source = .files(certificate: try certificate.path(), key: try key?.path())
        case (nil, nil, let renew?):
            source = .renewal(try RenewalSettings(renew))
        default:
            throw Problem(
                "the identity \(name.quoted) needs either `certificate` and `key`, or `renew`", at: place,
                hint: "write it like {certificate: tls.crt, key: tls.key} or {renew: {command: [./renew]}}")
        }
    }

    /// Nil for an identity that comes from files.
    package var renewal: RenewalSettings? {
        if case .renewal(let settings) = source { settings } else { nil }
    }

    /// Empty for an identity that is renewed.
    package var files: [FilePath] {
        guard case .files(let certificate, let key) = source else { return [] }
        return [certificate, key].compactMap(\.self)
    }
}

/// An entry under `secrets`: a keychain item whose value follows a file.
package struct DeclaredSecret: Hashable, Sendable {
    private enum Key: String, CaseIterable {
        case file
    }

    /// SERVICE/ACCOUNT.
    package let name: String
    package let file: FilePath
    package let place: SourceLine

    /// No error repeats a value that stands in place of the map, since it may be the secret itself.
    init(_ entry: Node.Field) throws(Problem) {
        place = entry.place
        guard entry.value.isMap,
            let path = try entry.value.values(in: "a secret", shorthandFor: Key.file)[.file]
        else {
            throw Problem(
                "an entry under `secrets` must name a `file`, and not hold the secret itself", at: place,
                hint: "write it like psp/live: {file: /run/secrets/psp}")
        }
        file = try path.path()
        name = try Node(content: .text(entry.key), place: place).keychainItem()
    }
}

/// The `ca` section: the files that the gateway's CA follows.
package struct DeclaredAuthority: Hashable, Sendable {
    private enum Key: String, CaseIterable {
        case certificate, key
    }

    /// The certificate's, and then the key's if that is apart.
    package let files: [FilePath]

    init(_ section: Node, beside keychain: KeychainSettings) throws(Problem) {
        let values = try section.values(in: "`ca`", shorthandFor: Key.certificate)
        guard let certificate = values[.certificate] else {
            throw Problem(
                "`ca` has no `certificate`", at: section.place,
                hint: "write it like ca: {certificate: tls.crt, key: tls.key}")
        }
        guard keychain.agentSocket == nil else {
            throw Problem(
                "a key agent that runs by itself takes no CA from `serve`", at: section.place,
                hint: "remove `ca`, and give the files to `pingate init --ca` or `pingate ca rotate --ca`")
        }
        files = try [certificate.path(), values[.key]?.path()].compactMap(\.self)
    }
}

extension Configuration {
    /// The files that keys and secrets are taken from. Loading never reads them, so the proxy is not sent them.
    package var declaredFiles: [FilePath] {
        identities.flatMap(\.files) + secrets.map(\.file) + (authority?.files ?? [])
    }

    /// The keychain items that hold Vault's tokens. They are not among the `secretNames` that the proxy may read.
    package var renewalTokenNames: Set<String> { Set(identities.compactMap { $0.renewal?.vault?.token }) }
}
