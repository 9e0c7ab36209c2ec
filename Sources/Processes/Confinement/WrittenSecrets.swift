import Support

/// Finds text that looks like a secret in a configuration file, comments included.
enum WrittenSecrets {
    static func findings(in file: FilePath) -> [HostFinding] {
        guard !file.isFolder, let bytes = try? file.read(limit: 64 << 20) else { return [] }
        let lines = String(savedText: bytes).utf8.split(separator: 0x0A, omittingEmptySubsequences: false)
        return lines.enumerated().compactMap { index, line in
            secret(in: String(Substring(line))).map { what, severity in
                HostFinding(
                    .secretsInConfig, severity, "this line seems to hold \(what)",
                    at: SourceLine(file: file, line: index + 1),
                    hint:
                        "move it to the keychain (`pingate keychain set`, `pingate identity import`), and replace it"
                )
            }
        }
    }

    private static let secretNames = ["password", "passphrase", "secret", "api_key", "apikey", "pin-value"]

    static func secret(in line: String) -> (what: String, severity: HostFinding.Severity)? {
        let words = line.lowercased().utf8.split { " \t,{}[]\"';".utf8.contains($0) }.map {
            String(Substring($0))
        }
        for (word, next) in zip(words, words.dropFirst() + [""]) {
            if word == "private", next.hasPrefix("key-----") { return ("a private key", .unsafe) }
            if hasPassword(inURL: word) { return ("a URL with a password", .unsafe) }
            if word.hasPrefix("pkcs11:"), word.contains("pin-value=") { return ("a token's PIN", .unsafe) }
            if isAuthorization(scheme: word, credential: next) { return ("an access token", .warning) }
            if assignsSecret(word, followedBy: next) { return ("a password or secret", .warning) }
        }
        return nil
    }

    private static func isAuthorization(scheme: String, credential: String) -> Bool {
        guard scheme == "bearer" || scheme == "basic" else { return false }
        return credential.utf8.count >= 16 && credential.utf8.contains(where: \.isASCIIDigit)
    }

    /// Whether the words are `NAME: VALUE` or `NAME=VALUE`, with a name that suggests a secret.
    private static func assignsSecret(_ word: String, followedBy next: String) -> Bool {
        let name = word.prefix { $0 != ":" && $0 != "=" }
        guard name.count < word.count, secretNames.contains(where: name.hasSuffix) else { return false }
        let attached = word.dropFirst(name.count + 1)
        let value = attached.isEmpty ? next[...] : attached
        // Where the configuration takes a secret, it takes the name of an item: SERVICE/ACCOUNT.
        let isItemName = value.contains("/")
        // Under `secrets`, an item's name is a key, whose value names a file.
        let namesFile = value == "file:"
        return !value.isEmpty && !isItemName && !namesFile && !value.hasPrefix("#")
    }

    private static func hasPassword(inURL word: String) -> Bool {
        guard word.utf8.contains(UInt8(ascii: "@")), let scheme = word.firstRange(of: "://") else {
            return false
        }
        let authority = word[scheme.upperBound...].prefix { $0 != "/" }
        return authority.lastIndex(of: "@").map { authority[..<$0].contains(":") } ?? false
    }
}
