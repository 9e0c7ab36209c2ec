import Addresses
import EventLoop
import KeySource
import Policy
import Support

extension Configuration {
    /// Lets a process other than the proxy connect to origins under the gateway's rules, without recording
    /// anything. The caller runs its event loop.
    package func upstream(identities: any IdentitySource) throws(Problem) -> Upstream {
        try rules.prepare()
        let loop: EventLoop
        do { loop = try EventLoop() } catch { throw Problem("cannot start an event loop: \(error)") }
        let services = Upstream.Services(
            identities: identities, journal: nil,
            ownListeners: listeners.map(\.address) + [admin].compactMap(\.self))
        return Upstream(on: loop, configuration: self, services: services)
    }
}
