import Addresses
import EventLoop
import Policy
import Support

/// Decides which addresses may be dialled. No address is dialled that it has not passed.
struct AddressGuard {
    let rules: RuleTable
    /// Where the gateway itself listens.
    let ownListeners: [SocketAddress]

    /// The addresses that pass. If none does, it throws the first one's refusal.
    func permitted(_ addresses: [SocketAddress], for admission: Admission) throws(Refusal) -> [SocketAddress]
    {
        let passed = addresses.filter { objection(to: $0, for: admission) == nil }
        if passed.isEmpty, let refusal = addresses.first.flatMap({ objection(to: $0, for: admission) }) {
            throw refusal
        }
        return passed
    }

    func objection(to address: SocketAddress, for admission: Admission) -> Refusal? {
        let host = admission.endpoint.host
        let subject =
            host.address == address.ip
            ? "\(address.ip) is" : "the name \(host) leads to \(address.ip), which is"
        if isOwnListener(address) {
            return admission.refusal(
                .denied, nil, "\(subject), on port \(address.port), the gateway itself",
                fix: "send the request to its real destination; the gateway never connects to itself",
                at: address)
        }
        if let place = rules.denial(ofAddress: address) {
            var violation = admission.violation(.denied, nil, "\(subject) denied by an address rule")
            violation.address = address
            violation.rule = place
            violation.fix =
                "if the address is expected, give \(address) a rule of its own with `action: allow`"
            return .violation(violation)
        }
        guard admission.rule.connectTo.isEmpty, !admission.rule.privateAddresses.allows(address.ip) else {
            return nil
        }
        var allowed = [address.ip.description]
        if case .within(let ranges) = admission.rule.privateAddresses {
            allowed = ranges.map(\.description) + allowed
        }
        let value = SettingAdvice.list(allowed.map(\.quoted))
        return admission.refusal(
            .privateAddress, .privateAddresses, "\(subject) not a public address",
            fix: "if that is where the host lives, \(SettingAdvice.loosening("private: \(value)"))",
            at: address)
    }

    func isOwnListener(_ address: SocketAddress) -> Bool {
        ownListeners.contains { listener in
            guard listener.port == address.port else { return false }
            // Dialling the unspecified address reaches loopback, and listening on it hears every local one.
            return listener.ip == address.ip || address.ip.isUnspecified
                || (listener.ip.isUnspecified && Socket.isLocal(address.ip))
        }
    }
}
