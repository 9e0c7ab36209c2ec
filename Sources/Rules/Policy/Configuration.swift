import Addresses
import PKI
import Support

/// pingate.yaml and its pin files, checked and merged.
package struct Configuration: Sendable {
    package let file: FilePath
    package let listeners: [Listener]
    package let admin: SocketAddress?
    /// Nil for one a core.
    package let workers: Int?
    package let state: FilePath
    package let keychain: KeychainSettings
    package let limits: Limits
    package let dns: DNSSettings
    /// Nil when re-probing is off.
    package let probeInterval: Duration?
    package internal(set) var callers: CallerTable
    package let credentials: CredentialTable
    package let monitoring: MonitoringSettings
    package internal(set) var rules: RuleTable
    /// Every identity that a rule or a credential names.
    package let identityNames: Set<String>
    package let pinFiles: [FilePath]
    /// Whether pingate.yaml says nothing at all. That is valid, but on a reload it means a half-written file.
    package let isBlank: Bool
    package let warnings: [Problem]
    package let sources: SourceSnapshot
    /// Those of `pinFiles` that are on trial.
    package let candidates: Set<FilePath>
    /// The certificates in files that are named as pins.
    let pinnedCertificates: [Pin: [Certificate]]

    /// A blank file is more often a failed deployment than a wish, so `check` and `serve` point it out.
    package var blankFileWarning: Problem? {
        guard isBlank else { return nil }
        return Problem(
            "the file has no settings, so any program on this machine may reach any public host",
            at: SourceLine(file: file),
            hint: "write `defaults: {action: deny}` and allow hosts one by one, "
                + "or `defaults: {action: allow}` if this is meant")
    }

    /// Every keychain item that the proxy may read.
    package var secretNames: Set<String> {
        let parents = rules.statements.compactMap {
            if case .via(let parent) = $0.value { parent?.login?.secret } else { nil }
        }
        return Set(parents + callers.secretNames + credentials.secretNames + monitoring.secretNames)
    }

    /// Throws the first error.
    package static func load(_ file: FilePath) throws(Problem) -> Configuration { try read(file).get() }

    /// Rebuilds a configuration without touching the disk.
    package static func load(_ file: FilePath, from sources: SourceSnapshot) throws(Problem) -> Configuration
    {
        try ConfigurationReader(file: file, reader: SourceReader(replaying: sources)).read().get()
    }

    /// Loads, collecting every error.
    package static func read(_ file: FilePath, with selection: PinFileSelection = .init()) -> LoadOutcome {
        ConfigurationReader(file: file, reader: SourceReader(operands: [file] + selection.candidates)).read(
            with: selection)
    }

    /// Reads only `state`, `keychain` and `database`, for commands that must work while the rules are broken.
    package static func locations(_ file: FilePath) throws(Problem) -> Locations {
        try ConfigurationReader(file: file, reader: SourceReader(operands: [file])).locations()
    }

    /// The contents of `dns.hostsFile` when the configuration was loaded.
    package var hostsFileContents: [UInt8]? {
        dns.hostsFile.flatMap { try? SourceReader(replaying: sources).bytes(of: $0, namedAt: nil) }
    }
}

package struct LoadOutcome: Sendable {
    /// Nil if there is any error.
    package let configuration: Configuration?
    package let errors: [Problem]
    package let warnings: [Problem]
    /// What was read, whether or not it loaded, and so what to watch for the change that mends it.
    package let sources: SourceSnapshot

    package func get() throws(Problem) -> Configuration {
        guard let configuration else { throw errors.first ?? Problem("the configuration cannot be loaded") }
        return configuration
    }
}

package struct Locations: Hashable, Sendable {
    package var state: FilePath
    package var keychain = KeychainSettings()
}
