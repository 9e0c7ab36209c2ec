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

    package init(_ file: FilePath) {
        let outcome = Configuration.read(file)
        configuration = outcome.configuration
        errors = outcome.errors
        warnings = outcome.warnings
        guard let configuration else { return }

        do { try configuration.rules.prepare() } catch { errors.append(error) }
        if let warning = configuration.blankFileWarning { warnings.append(warning) }
        warnings += configuration.advice(at: .now)
        warnings += configuration.identityWarnings(at: .now)
        warnings += configuration.credentialWarnings()
        warnings += configuration.sourceAddressWarnings
        // A CI job has no journal and needs none to validate, so a journal that cannot be read is no error.
        let journal = try? JournalSource(
            state: StateFolder(configuration.state), database: nil, withChains: true, warn: { _ in })
        let chains = try? journal?.passedChains(since: .now - .days(30))
        warnings += configuration.adviceOnBackups(given: chains ?? [])
    }

    package var json: JSON {
        [
            "ok": errors.isEmpty, "errors": errors.map(\.report), "warnings": warnings.map(\.report),
            "pin_files": configuration?.pinFiles, "patterns": configuration?.rules.patternCount,
        ]
    }
}
