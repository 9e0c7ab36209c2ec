import Addresses
import Support

/// Who may use the gateway. When it is empty, anyone who can reach a listener may.
package struct CallerTable: Sendable {
    private var byName: [CallerName: Caller] = [:]
    /// The callers that are known by their networks alone.
    private var byNetwork: [IPRange: Caller] = [:]
    /// The callers that have a certificate, and send neither a password nor a token.
    private var byCertificate: [CertificatePattern: Caller] = [:]
    private var byServiceAccount: [ServiceAccount: Caller] = [:]
    private var lengths = PrefixLengths()
    /// While a reload is held back: the table in force and the newer one, which must agree on who is calling.
    private var versions: [CallerTable] = []

    /// Whether no callers are configured. A table whose callers have all been taken away admits nobody.
    package private(set) var isEmpty = true
    package private(set) var hasPasswords = false
    package private(set) var hasServiceAccounts = false
    package var names: Set<CallerName> { Set(byName.keys) }
    package var all: [Caller] { byName.values.sorted { $0.name < $1.name } }
    var secretNames: [String] { byName.values.flatMap(\.passwords) }

    package subscript(name: CallerName) -> Caller? { byName[name] }

    /// Recognises a caller that sends no password or token: by its certificate first, then by the most specific network.
    package func caller(at address: IPAddress, certificateNames: [String] = []) -> CallerName? {
        guard versions.isEmpty else {
            let names = versions.map { $0.caller(at: address, certificateNames: certificateNames) }.distinct
            return names.count == 1 ? names[0] : nil
        }
        // Each name belongs to the caller with the most specific pattern, and exact names go before prefixes.
        let owners = certificateNames.compactMap { name in
            CertificatePattern.all(matching: name).lazy.compactMap { byCertificate[$0] }.first
        }
        let exact = owners.filter { certificateNames.contains($0.certificate?.description ?? "") }
        for caller in exact + owners {
            if caller.fits(address, certificateNames: certificateNames) { return caller.name }
        }
        return lengths.ranges(around: address).lazy.compactMap { byNetwork[$0] }.first?.name
    }

    /// The caller that names this account, or else the one that names its namespace.
    package func caller(runningAs account: ServiceAccount) -> Caller? {
        guard versions.isEmpty else {
            let names = versions.map { $0.caller(runningAs: account)?.name }.distinct
            return names.count == 1 ? names[0].flatMap { byName[$0] } : nil
        }
        return byServiceAccount[account] ?? byServiceAccount[account.wholeNamespace]
    }

    /// The caller with the most specific network that holds all of this one.
    func caller(within network: IPRange) -> Caller? {
        lengths.ranges(around: network.base).lazy.filter { $0.prefixLength <= network.prefixLength }
            .compactMap { byNetwork[$0] }.first
    }

    /// The caller with the most specific pattern that covers all of this one.
    func caller(showing pattern: CertificatePattern) -> Caller? {
        CertificatePattern.all(matching: pattern.sampleName).lazy.compactMap { byCertificate[$0] }.first
    }

    /// The callers that both tables have, each with the demands of both.
    func restricted(by held: CallerTable) -> CallerTable {
        if held.isEmpty { return self }
        if isEmpty { return held }
        var table = CallerTable()
        table.isEmpty = false
        table.versions = [self, held]
        table.byName = byName.compactMapValues { caller in held[caller.name].flatMap(caller.restricted) }
        table.hasPasswords = table.byName.values.contains { !$0.passwords.isEmpty }
        table.hasServiceAccounts = hasServiceAccounts || held.hasServiceAccounts
        return table
    }

    mutating func add(_ caller: Caller) throws(Problem) {
        isEmpty = false
        byName[caller.name] = caller
        if !caller.passwords.isEmpty {
            hasPasswords = true
        } else if let account = caller.serviceAccount {
            hasServiceAccounts = true
            let earlier = byServiceAccount.updateValue(caller, forKey: account)
            try Self.refuseSharing(account.description, between: earlier, and: caller)
        } else if let certificate = caller.certificate {
            let earlier = byCertificate.updateValue(caller, forKey: certificate)
            try Self.refuseSharing(certificate.description.quoted, between: earlier, and: caller)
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
            hint:
                "give each network, certificate or service account to one caller; a narrower one wins over a wider"
        )
    }
}
