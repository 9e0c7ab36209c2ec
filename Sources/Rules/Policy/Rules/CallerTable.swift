import Addresses
import Support

package struct CallerName: Hashable, Comparable, Sendable, JSONString {
    package let text: String

    package init(_ text: String) { self.text = text }

    package var description: String { text }

    package static func < (left: Self, right: Self) -> Bool { left.text < right.text }
}

/// One service that may use the gateway. Every proof that is stated for it must hold.
package struct Caller: Sendable {
    package let name: CallerName
    package let place: SourceLine
    package internal(set) var networks: [IPRange] = []
    /// The keychain item that holds it.
    package internal(set) var password: String?
    /// A URI, or a DNS name in canonical form, that its client certificate must have.
    package internal(set) var certificate: String?
    package internal(set) var connectionLimit: Int?
    /// Requests a second, with bursts of as many.
    package internal(set) var rateLimit: Int?

    /// Whether all but the password holds.
    package func fits(_ address: IPAddress, certificateNames: [String]) -> Bool {
        (networks.isEmpty || networks.contains { $0.contains(address) })
            && certificate.map(certificateNames.contains) != false
    }

    /// Nil if the two have no network in common.
    fileprivate func restricted(by other: Caller) -> Caller? {
        var kept = self
        if !other.networks.isEmpty {
            kept.networks = networks.isEmpty ? other.networks : networks.overlap(with: other.networks)
            if kept.networks.isEmpty { return nil }
        }
        kept.password = password ?? other.password
        kept.certificate = certificate ?? other.certificate
        kept.connectionLimit = [connectionLimit, other.connectionLimit].compactMap(\.self).min()
        kept.rateLimit = [rateLimit, other.rateLimit].compactMap(\.self).min()
        return kept
    }
}

/// Who may use the gateway. When it is empty, anyone who can reach a listener may.
package struct CallerTable: Sendable {
    private var callers: [CallerName: Caller] = [:]
    /// Of the callers that are known by nothing else.
    private var networks: [IPRange: Caller] = [:]
    private var certificates: [String: Caller] = [:]
    private var lengths = PrefixLengths()
    /// While a reload is held back: the table in force and the newer one, which must agree on who is calling.
    private var versions: [CallerTable] = []

    /// Whether no callers are configured. A table whose callers have all been taken away admits nobody.
    package private(set) var isEmpty = true
    package private(set) var hasPasswords = false
    package var names: Set<CallerName> { Set(callers.keys) }
    package var all: [Caller] { callers.values.sorted { $0.name < $1.name } }
    var secretNames: [String] { callers.values.compactMap(\.password) }

    package subscript(name: CallerName) -> Caller? { callers[name] }

    /// Among those without a password: a certificate first, then the most specific network.
    package func caller(at address: IPAddress, certificateNames: [String] = []) -> CallerName? {
        guard versions.isEmpty else {
            let names = versions.map { $0.caller(at: address, certificateNames: certificateNames) }.distinct
            return names.count == 1 ? names[0] : nil
        }
        let certified = certificateNames.compactMap { certificates[$0] }.first {
            $0.fits(address, certificateNames: certificateNames)
        }
        return (certified ?? lengths.ranges(around: address).lazy.compactMap { networks[$0] }.first)?.name
    }

    /// The callers that both tables have, each with the proofs of both.
    func restricted(by other: CallerTable) -> CallerTable {
        if other.isEmpty { return self }
        if isEmpty { return other }
        var table = CallerTable()
        table.isEmpty = false
        table.versions = [self, other]
        table.callers = callers.compactMapValues { other[$0.name].flatMap($0.restricted) }
        table.hasPasswords = table.callers.values.contains { $0.password != nil }
        return table
    }

    mutating func add(_ caller: Caller) throws(Problem) {
        isEmpty = false
        callers[caller.name] = caller
        guard caller.password == nil else {
            hasPasswords = true
            return
        }
        if let certificate = caller.certificate {
            return try Self.requireUnclaimed(
                certificate.quoted, by: certificates.updateValue(caller, forKey: certificate), for: caller)
        }
        for network in caller.networks {
            try Self.requireUnclaimed(
                network.description, by: networks.updateValue(caller, forKey: network), for: caller)
            lengths.insert(network.prefixLength)
        }
    }

    private static func requireUnclaimed(_ proof: String, by earlier: Caller?, for caller: Caller)
        throws(Problem)
    {
        guard let earlier, earlier.name != caller.name else { return }
        throw Problem(
            "\(proof) already belongs to the caller \(earlier.name.text.quoted) at \(earlier.place)",
            at: caller.place,
            hint: "give each network or certificate to one caller; a narrower network wins over a wider")
    }
}

/// The prefix lengths in use, so that a look-up tries at most one range of each.
struct PrefixLengths: Sendable {
    private var descending: [Int] = []

    mutating func insert(_ length: Int) {
        if !descending.contains(length) { descending = (descending + [length]).sorted(by: >) }
    }

    /// Narrowest first.
    func ranges(around address: IPAddress) -> [IPRange] {
        descending.compactMap { IPRange(around: address, prefixLength: $0) }
    }
}

extension [IPRange] {
    /// The ranges of the addresses that both lists contain. Two ranges are either nested or apart.
    func overlap(with others: [IPRange]) -> [IPRange] {
        func isCovered(_ range: IPRange, by list: [IPRange]) -> Bool {
            list.contains { $0.prefixLength <= range.prefixLength && $0.contains(range.base) }
        }
        return (filter { isCovered($0, by: others) } + others.filter { isCovered($0, by: self) }).distinct
    }
}
