import Addresses
import EventLoop
import KeySource
import PKI
import Policy
import Support
import Upstream

extension Configuration {
    /// Connects to each endpoint as the gateway would, sends no request and records nothing. With
    /// `showsIdentity` the keychain is opened, if a rule names an identity.
    func probe(_ endpoints: [Endpoint], as caller: CallerName? = nil, showsIdentity: Bool = false)
        throws(Problem) -> [Probe]
    {
        let upstream = try upstream(identities: KeychainOnDemand(config: file))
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

    /// Lets a command connect to origins under the gateway's rules, without recording anything. The caller runs
    /// its event loop.
    func upstream(identities: any IdentitySource) throws(Problem) -> Upstream {
        try rules.prepare()
        let loop: EventLoop
        do { loop = try EventLoop() } catch { throw Problem("cannot start an event loop: \(error)") }
        let services = Upstream.Services(
            identities: identities, journal: nil,
            ownListeners: listeners.map(\.address) + [admin].compactMap(\.self))
        return Upstream(on: loop, configuration: self, services: services)
    }
}

/// Opens the keychain at its first use, so that a probe which needs no identity asks for no passphrase.
private final class KeychainOnDemand: IdentitySource {
    private let config: FilePath
    private let opened = Guarded<(any IdentitySource)?>(nil)

    init(config: FilePath) { self.config = config }

    func identity(named name: String) throws(Problem) -> Identity { try source().identity(named: name) }
    func authority() throws(Problem) -> Identity { try source().authority() }
    func secret(named name: String) throws(Problem) -> [UInt8] { try source().secret(named: name) }
    func revision() throws(Problem) -> Int { try source().revision() }

    private func source() throws(Problem) -> any IdentitySource {
        try opened.withLock { opened throws(Problem) in
            if let opened { return opened }
            let source = try openIdentitySource(for: config)
            opened = source
            return source
        }
    }
}
