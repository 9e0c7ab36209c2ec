import Arguments
import Keychain
import Support

/// The options that the commands which store keys have in common.
extension Option {
    static let passwordFile = Option(
        "password-file", "FILE", "The password of encrypted files (default: ask)")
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
        // The password file is read only once, since it may be a pipe.
        var passwordFromFile: Secret?
        return try IdentityParts(reading: files.map(FilePath.orStandardInput)) { encrypted throws(Problem) in
            if let passwordFromFile { return passwordFromFile }
            let password = try secret("password of \(encrypted.name)", in: .passwordFile)
            if has(.passwordFile) { passwordFromFile = password }
            return password
        }
    }
}
