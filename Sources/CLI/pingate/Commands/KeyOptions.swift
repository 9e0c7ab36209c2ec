import Arguments
import Keychain
import PKI
import Support

/// The options that the commands which store keys have in common.
extension Option {
    static let passwordFile = Option(
        "password-file", "FILE", "The password of encrypted files (default: ask)")
    static let keyPasswordFile = Option(
        "key-password-file", "FILE", "The password of a private key, if it has one of its own")
    static let keyChoice = Option("key", "NAME", "Which of several keys: its number, alias or subject")
    static let token = Option("token", "URI", "The PKCS#11 token that holds the key")
    static let pinFile = Option(
        "pin-file", "FILE", "The token's PIN, which the keychain keeps (default: ask)")
    static let destroy = Option("destroy", nil, "Go on even if items are destroyed by it")
    static let group = Option("group", "NAME", "The access group")
    static let exportable = Option("exportable", nil, "Let the private key be read and exported later")
    static let protection = Option(
        "protection", "CLASS",
        "after-first-unlock (the default) or when-unlocked, either with -this-device-only; or when-passcode-set"
    )
}

extension Invocation {
    func protection() throws(Problem) -> Protection? {
        // This class is always for this device only, so its name may be written without that ending.
        if value(of: .protection) == "when-passcode-set" { return .whenPasscodeSet }
        return try choice(.protection)
    }

    func tokenPIN() throws(Problem) -> Secret { try secret("token's PIN", in: .pinFile) }

    /// Applies `--protection`, `--group` and `--exportable`.
    func applyingKeyOptions(to key: KeyMaterial) throws(Problem) -> KeyMaterial {
        var key = key
        key.protection = try protection()
        key.group = value(of: .group)
        key.isExportable = has(.exportable)
        return key
    }

    /// The keys and certificates in `files`, of which any may be encrypted.
    func identityParts(in files: [String]) throws(Problem) -> IdentityParts {
        var parts = try IdentityParts(
            reading: files.map(FilePath.orStandardInput), passwords: filePasswords())
        for warning in parts.passedOver { Terminal.warning(warning) }
        if let choice = value(of: .keyChoice) { try parts.keepKey(choice) }
        return parts
    }

    /// Takes each password from the file that its option names, or else from the terminal.
    func filePasswords() -> FilePassword.Source {
        // Each file is read only once, since it may be a pipe.
        var alreadyRead: [String: FilePassword] = [:]
        return { encrypted, use throws(Problem) in
            let isKeysOwn = use == .keyInStore || (use == .key && has(.keyPasswordFile))
            let option: Option = isKeysOwn ? .keyPasswordFile : .passwordFile
            if let known = alreadyRead[option.name] { return known }
            let what = isKeysOwn ? "key's own password in" : "password of"
            let password = FilePassword(secret: try secret("\(what) \(encrypted.name)", in: option))
            if has(option) { alreadyRead[option.name] = password }
            return password
        }
    }
}
