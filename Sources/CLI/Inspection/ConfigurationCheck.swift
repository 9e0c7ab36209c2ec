// Inspection looks at a gateway and reports on it, and changes nothing. It returns findings for a command to
// print: `ConfigurationCheck` for `check`, `Explanation` for `explain`, `Diagnosis` for `doctor` and
// `AuditReport` for `audit`.

import Installation
import Policy
import Support

/// What is wrong with a configuration, and what will go wrong with it soon.
package struct ConfigurationCheck {
    /// Nil if the files could not be read.
    package let configuration: Configuration?
    package private(set) var errors: [Problem]
    package private(set) var warnings: [Problem]
    /// What only the gateway's own machine could tell, each with the reason. These are no warnings, since a
    /// CI job can do nothing about them.
    package private(set) var unexamined: [String] = []
    private let isStrict: Bool

    /// `names` is a file that lists the keychain's identities, and perhaps its secrets. With `isStrict`, a
    /// warning fails too.
    package init(_ file: FilePath, names: FilePath? = nil, isStrict: Bool = false) throws(Problem) {
        self.isStrict = isStrict
        let list = try names.map(NameCheck.List.init)
        let outcome = Configuration.read(file)
        configuration = outcome.configuration
        errors = outcome.errors
        warnings = outcome.warnings
        guard let configuration else { return }

        do { try configuration.rules.prepare() } catch { errors.append(error) }
        if let warning = configuration.blankFileWarning { warnings.append(warning) }
        warnings += configuration.advice(at: .now)
        warnings += configuration.sourceAddressWarnings

        let identities = NameCheck(
            of: "identity", uses: configuration.identityUses,
            declared: Set(configuration.identities.map(\.name)), list: list)
        examine(
            "identities", named: identities, otherwise: "that the identities are in the keychain, and valid"
        ) {
            try configuration.identityWarnings(at: .now)
        }
        var secretUses = configuration.credentials.all.compactMap { credential in
            credential.secretName.map { (name: $0, place: credential.place) }
        }
        // A secret's name is SERVICE/ACCOUNT. A list with no such name is one of identities alone.
        let listsSecrets = list?.names.contains { $0.contains("/") } == true
        if listsSecrets {
            // Callers' passwords, and the tokens of sinks, parent proxies and Vault.
            let all = configuration.secretNames.union(configuration.renewalTokenNames)
            secretUses += all.sorted().map { (name: $0, place: SourceLine(file: configuration.file)) }
        }
        let secrets = NameCheck(
            of: "secret", uses: secretUses, declared: Set(configuration.secrets.map(\.name)),
            list: listsSecrets ? list : nil)
        examine(
            "credentials", named: secrets,
            otherwise: "that the credentials' secrets and logins are in the keychain"
        ) {
            try configuration.credentialWarnings()
        }
        do { warnings += try configuration.upkeepWarnings() } catch {
            unexamined.append(
                "that `identities` and `secrets` have their files, and renew: \(Self.reason(error))")
        }
        examineDatabase(of: configuration)
        examineBackupPins(of: configuration)
    }

    package var hasPassed: Bool { errors.isEmpty && (warnings.isEmpty || !isStrict) }

    package var json: JSON {
        [
            "ok": hasPassed, "errors": errors.map(\.report), "warnings": warnings.map(\.report),
            "pin_files": configuration?.pinFiles, "patterns": configuration?.rules.patternCount,
            "not_examined": unexamined,
        ]
    }

    /// Asks the keychain, and where there is none makes do with the names.
    private mutating func examine(
        _ subject: String, named names: NameCheck, otherwise gap: String, inKeychain: () throws -> [Problem]
    ) {
        warnings += names.missingFromList
        do { warnings += try inKeychain() } catch {
            warnings += names.likelySlips
            unexamined.append("\(gap): \(Self.reason(error))")
            guard !names.unverified.isEmpty else { return }
            warnings.append(
                Problem(
                    "the \(subject) were not checked, so a slip in \(names.unverified.map(\.quoted).listed) would pass",
                    hint:
                        "where there is no keychain, list its names in a file, one a line, and give --names FILE"
                ))
        }
    }

    private static func reason(_ error: any Error) -> String { (error as? Problem)?.message ?? "\(error)" }

    /// libpq completes the URL from the machine's variables and files. So a fault is a warning only on a
    /// gateway's own machine, which has its state folder.
    private mutating func examineDatabase(of configuration: Configuration) {
        do { try configuration.keychain.database?.validateURL() } catch {
            guard configuration.state.isFolder else {
                return unexamined.append(
                    "that `serve` can use `database`, as here it cannot: \(error.message)")
            }
            warnings.append(error)
        }
    }

    private mutating func examineBackupPins(of configuration: Configuration) {
        guard !configuration.statedPins.isEmpty else { return }
        // A CI job has no journal and needs none to validate, so a journal that cannot be read is no error.
        let journal = try? JournalSource(
            state: StateFolder(configuration.state), database: nil, withChains: true, warn: { _ in })
        let chains = journal.flatMap { try? ChainHistory(in: $0, since: .now - .days(30)) }?.passed ?? []
        warnings += configuration.adviceOnBackups(given: chains)
        if chains.isEmpty {
            unexamined.append(
                "that each list of pins has a backup on another chain: no journal here has a chain")
        }
    }
}
