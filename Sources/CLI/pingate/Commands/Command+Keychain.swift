import Arguments
import Installation
import KeyAgent
import Keychain
import Support

extension Command {
    /// A command whose keychain errors carry their OSStatus in `--json`, and set the exit status by type.
    static func withKeychain(
        _ name: String, summary: String, operands: [String] = [], options: [Option] = [], example: String,
        run: @escaping @Sendable (Invocation) throws -> Void
    ) -> Command {
        Command(name, summary: summary, operands: operands, options: options + [.json], example: example) {
            invocation in
            do throws(KeychainError) {
                KeychainSite.guardMemory()
                try failing(as: .parameter) { try run(invocation) }
                return .fine
            } catch {
                Terminal.error(error.problem)
                if invocation.has(.json) {
                    Terminal.print(json: [
                        "error": error.status.appleName, "status": error.status.rawValue,
                        "message": error.description, "hint": error.problem.hint,
                    ])
                }
                return error.status.isRefusal ? .no : .badInput
            }
        }
    }
}

extension KeychainError.Status {
    fileprivate var isRefusal: Bool {
        [
            .itemNotFound, .duplicateItem, .authenticationFailed, .locked, .presenceRequired, .notExportable,
            .missingEntitlement, .damaged,
        ].contains(self)
    }
}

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
    func site() throws(Problem) -> KeychainSite { try KeychainSite(config: configFile) }
    func keychain() throws -> any KeychainService { try site().service() }

    func file(_ option: Option) -> FilePath? { value(of: option).map(FilePath.orStandardInput) }

    func choice<Value: CaseIterable & RawRepresentable<String>>(_ option: Option) throws(Problem) -> Value? {
        guard let text = value(of: option) else { return nil }
        guard let value = Value(rawValue: text) else {
            throw Problem(
                "--\(option.name) cannot be \(text.quoted)",
                hint: "choose from: \(Value.allCases.map(\.rawValue).joined(separator: ", "))")
        }
        return value
    }

    func protection() throws(Problem) -> Protection? {
        value(of: .protection) == "when-passcode-set" ? .whenPasscodeSet : try choice(.protection)
    }

    func secret(_ what: String, in option: Option, isNew: Bool = false) throws(Problem) -> Secret {
        try Prompt.secret(what, in: file(option), remedy: "give --\(option.name) FILE", isNew: isNew)
    }

    func tokenPIN() throws(Problem) -> Secret { try secret("token's PIN", in: .pinFile) }

    /// Applies `--protection`, `--group` and `--exportable`.
    func keeping(_ key: KeyMaterial) throws(Problem) -> KeyMaterial {
        var key = key
        (key.protection, key.group, key.isExportable) = (
            try protection(), value(of: .group), has(.exportable)
        )
        return key
    }

    func identityParts(in files: [String]) throws(Problem) -> IdentityParts {
        var fromFile: Secret?
        return try IdentityParts(reading: files.map(FilePath.orStandardInput)) { encrypted throws(Problem) in
            // A pipe can be read only once.
            if let fromFile { return fromFile }
            let password = try secret("password of \(encrypted.name)", in: .passwordFile)
            if has(.passwordFile) { fromFile = password }
            return password
        }
    }

    /// Prints the sentence, or with `--json` the object.
    func report(_ sentence: String, _ json: JSON) {
        if has(.json) { Terminal.print(json: json) } else { Terminal.print(sentence) }
    }
}

extension FilePath {
    static func orStandardInput(_ text: String) -> FilePath { FilePath(text == "-" ? "/dev/stdin" : text) }
}
