import Addresses
import Support

/// Who may use the gateway. When it is empty, anyone who can reach a listener may.
package struct CallerTable: Sendable {
    private var byName: [CallerName: Caller] = [:]
    /// The callers that have neither a password nor a certificate.
    private var byNetwork: [IPRange: Caller] = [:]
    /// The callers that have a certificate and no password.
    private var byCertificate: [String: Caller] = [:]
    private var lengths = PrefixLengths()
    /// While a reload is held back: the table in force and the newer one, which must agree on who is calling.
    private var versions: [CallerTable] = []

    /// Whether no callers are configured. A table whose callers have all been taken away admits nobody.
    package private(set) var isEmpty = true
    package private(set) var hasPasswords = false
    package var names: Set<CallerName> { Set(byName.keys) }
    package var all: [Caller] { byName.values.sorted { $0.name < $1.name } }
    var secretNames: [String] { byName.values.compactMap(\.password) }

    package subscript(name: CallerName) -> Caller? { byName[name] }

    /// Recognises a caller that has no password: by its certificate first, then by the most specific network.
    package func caller(at address: IPAddress, certificateNames: [String] = []) -> CallerName? {
        guard versions.isEmpty else {
            let names = versions.map { $0.caller(at: address, certificateNames: certificateNames) }.distinct
            return names.count == 1 ? names[0] : nil
        }
        for name in certificateNames {
            guard let caller = byCertificate[name] else { continue }
            if caller.fits(address, certificateNames: certificateNames) { return caller.name }
        }
        return lengths.ranges(around: address).lazy.compactMap { byNetwork[$0] }.first?.name
    }

    /// The callers that both tables have, each with the demands of both.
    func restricted(by held: CallerTable) -> CallerTable {
        if held.isEmpty { return self }
        if isEmpty { return held }
        var table = CallerTable()
        table.isEmpty = false
        table.versions = [self, held]
        table.byName = byName.compactMapValues { caller in held[caller.name].flatMap(caller.restricted) }
        table.hasPasswords = table.byName.values.contains { $0.password != nil }
        return table
    }

    mutating func add(_ caller: Caller) throws(Problem) {
        isEmpty = false
        byName[caller.name] = caller
        if caller.password != nil {
            hasPasswords = true
        } else if let certificate = caller.certificate {
            let earlier = byCertificate.updateValue(caller, forKey: certificate)
            try Self.refuseSharing(certificate.quoted, between: earlier, and: caller)
        } else {
            for network in caller.networks {
                let earlier = byNetwork.updateValue(caller, forKey: network)
                try Self.refuseSharing(network.description, between: earlier, and: caller)
                lengths.insert(network.prefixLength)
            }
        }
    }

    private static func refuseSharing(_ shared: String, between earlier: Caller?, and caller: Caller)
        throws(Problem)
    {
        guard let earlier, earlier.name != caller.name else { return }
        throw Problem(
            "\(shared) already belongs to the caller \(earlier.name.text.quoted) at \(earlier.place)",
            at: caller.place,
            hint: "give each network or certificate to one caller; a narrower network wins over a wider")
    }
}
