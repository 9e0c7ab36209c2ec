// Policy reads pingate.yaml and the pin files, and says which settings apply to a host. It opens no connection.
//
// `Configuration` is the result of loading. Its `RuleTable` gives the `Rule` for a host and port, and `RuleKeys`
// declares every key that a rule can have. Loading goes from bytes (`SourceReader`), through a tree (`Node` or
// `XMLElement`) and the reader of a format, to `Statement`s that `RuleBuilder` merges. A "foreign" file is a pin
// file in another product's format, such as an Info.plist; a "native" one is in pingate's own.

import Addresses
import PKI
import Support

/// pingate.yaml and its pin files, checked and merged.
package struct Configuration: Sendable {
    package let file: FilePath
    package let listeners: [Listener]
    package let admin: SocketAddress?
    /// Nil for one worker on each core.
    package let workers: Int?
    package let state: FilePath
    package let keychain: KeychainSettings
    package let limits: Limits
    package let dns: DNSSettings
    /// Nil when re-probing is off.
    package let probeInterval: Duration?
    package internal(set) var callers: CallerTable
    /// Nil unless some caller is known by a service account.
    package let kubernetes: KubernetesSettings?
    package let credentials: CredentialTable
    package let monitoring: MonitoringSettings
    /// The identities that come from files or are renewed. Others are only in the keychain.
    package let identities: [DeclaredIdentity]
    package let secrets: [DeclaredSecret]
    /// Nil if the CA is only in the keychain.
    package let authority: DeclaredAuthority?
    package internal(set) var rules: RuleTable
    /// Every identity that a rule or a credential names.
    package let identityNames: Set<String>
    package let pinFiles: [FilePath]
    /// Whether pingate.yaml says nothing at all. That is valid, but on a reload it means a half-written file.
    package let isBlank: Bool
    package let warnings: [Problem]
    package let sources: SourceSnapshot
    /// Those of `pinFiles` that are being tried before deployment.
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
        let parents: [ParentProxy] = rules.statements.compactMap { $0.value[RuleKeys.via] ?? nil }
        let parentSecrets = parents.compactMap { $0.login?.secret }
        return Set(parentSecrets + callers.secretNames + credentials.secretNames + monitoring.secretNames)
    }

    /// This configuration without the access that `held` takes away. It is what the gateway serves while a
    /// reload is held back, so that a denial never waits for a restart or a signal.
    package func restricted(by held: Configuration) -> Configuration {
        var restricted = self
        restricted.rules = rules.restricted(by: held.rules)
        restricted.callers = callers.restricted(by: held.callers)
        return restricted
    }

    /// The contents of `dns.hostsFile` when the configuration was loaded.
    package var hostsFileContents: [UInt8]? {
        dns.hostsFile.flatMap { try? SourceReader(replaying: sources).bytes(of: $0, namedAt: nil) }
    }
}
