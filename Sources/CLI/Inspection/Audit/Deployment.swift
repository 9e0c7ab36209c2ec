import Confinement
import Installation
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Support

/// What an audit looks at.
struct Deployment {
    struct Keys {
        let service: any KeychainService & SecretSource
        /// Identities and CAs.
        let signers: [IdentityReport]
    }

    let configuration: Configuration
    let site: KeychainSite
    let keys: Result<Keys, Problem>
    let sandbox: SandboxSurvey
    let relaxations: [Relaxation]
    private let hostFindings: [HostFinding]

    init(_ configuration: Configuration) {
        (self.configuration, site, relaxations) = (
            configuration, KeychainSite(configuration), configuration.relaxations
        )
        sandbox = SandboxSurvey(state: configuration.state)
        let host = HostIntegrity(
            config: configuration.file, state: configuration.state, settings: configuration.keychain,
            pinFiles: configuration.sources.paths)
        hostFindings = host.findings() + sandbox.findings
        keys = Result { () throws(Problem) in
            try asProblem {
                let service = try configuration.unattendedKeychain()
                let signers = try [ItemClass.identity, .authority].flatMap {
                    try service.items(matching: Query($0))
                }
                return Keys(service: service, signers: signers.map(IdentityReport.init))
            }
        }
    }

    var checks: [AuditCheck] { storageChecks + cryptoChecks + authChecks + networkChecks + resilienceChecks }

    func findings(of checks: HostFinding.Check..., includingWarnings: Bool = true) -> [Problem] {
        hostFindings.filter { checks.contains($0.check) && (includingWarnings || $0.severity == .unsafe) }
            .map(\.problem)
    }

    func exceptions(to settings: Setting..., fix: String) -> [Problem] {
        relaxations.filter { settings.contains($0.setting) }.map {
            Problem($0.summary, at: $0.place, hint: fix)
        }
    }
}

extension Relaxation {
    var summary: String { "\(pattern.hosts) has `\(setting): \(value)`" }
}

extension HostPattern? {
    var hosts: String { self?.description ?? "every host" }
}
