import Confinement
import Installation
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Support

/// What an audit looks at. The checks are in its extensions, one for each group of MASVS controls.
struct Deployment {
    struct Keys {
        let service: any KeychainService & SecretSource
        /// Identities and CAs.
        let signers: [StoredIdentity]
    }

    let configuration: Configuration
    let site: KeychainSite
    /// A keychain that cannot be opened fails only the checks that need it.
    let keys: Result<Keys, Problem>
    let sandbox: SandboxSurvey
    let relaxations: [Relaxation]
    private let hostFindings: [HostFinding]

    init(_ configuration: Configuration) {
        let site = KeychainSite(configuration)
        self.configuration = configuration
        self.site = site
        relaxations = configuration.relaxations
        sandbox = SandboxSurvey(state: configuration.state)
        hostFindings = site.hostIntegrity(pinFiles: configuration.sources.paths).findings() + sandbox.findings
        keys = Result { () throws(Problem) in
            try asProblem {
                let service = try site.unattendedService()
                let signers = try [ItemClass.identity, .authority].flatMap {
                    try service.items(matching: Query($0))
                }
                return Keys(service: service, signers: signers.map(StoredIdentity.init))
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
    /// The hosts that a rule covers. The rule without a pattern is `defaults`.
    var hosts: String { self?.description ?? "every host" }
}
