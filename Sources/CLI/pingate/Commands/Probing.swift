import Addresses
import EventLoop
import Installation
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Support
import Upstream

extension Configuration {
    /// Connects to each endpoint as the gateway would, sends no request and records nothing. With
    /// `showsIdentity` the keychain is opened, if a rule names an identity. With `staged`, that identity's next
    /// version is shown.
    func probe(
        _ endpoints: [Endpoint], as caller: CallerName? = nil, showsIdentity: Bool = false,
        staged: Bool = false
    ) throws(Problem) -> [Probe] {
        let upstream = try upstream(identities: KeychainOnDemand(config: file, givesNextVersions: staged))
        let loop = upstream.loop
        var probes: [Endpoint: Probe] = [:]
        loop.run {
            await loop.forEach(endpoints, atOnce: 16) { endpoint in
                let probe = await upstream.probe(endpoint, as: caller, showsIdentity: showsIdentity)
                probes[endpoint] = probe
            }
        }
        return endpoints.compactMap { probes[$0] }
    }
}

/// Opens the keychain at its first use, so that a probe which needs no identity asks for no passphrase.
private final class KeychainOnDemand: IdentitySource {
    private let config: FilePath
    private let givesNextVersions: Bool
    private let opened = Guarded<(any KeychainService & IdentitySource)?>(nil)

    init(config: FilePath, givesNextVersions: Bool) {
        self.config = config
        self.givesNextVersions = givesNextVersions
    }

    func identity(named name: String) throws(Problem) -> Identity {
        if givesNextVersions { return try source().successor(ofIdentity: name) }
        return try source().identity(named: name)
    }

    func authority() throws(Problem) -> Identity { try source().authority() }
    func secret(named name: String) throws(Problem) -> [UInt8] { try source().secret(named: name) }
    func revision() throws(Problem) -> Int { try source().revision() }

    private func source() throws(Problem) -> any KeychainService & IdentitySource {
        try opened.withLock { opened throws(Problem) in
            if let opened { return opened }
            let source: any KeychainService & IdentitySource = try asProblem {
                try KeychainSite(config: config).service()
            }
            opened = source
            return source
        }
    }
}
