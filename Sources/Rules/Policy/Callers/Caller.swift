import Addresses
import Support

package struct CallerName: Hashable, Comparable, Sendable, JSONString {
    package let text: String

    package init(_ text: String) { self.text = text }

    package var description: String { text }

    package static func < (left: Self, right: Self) -> Bool { left.text < right.text }
}

/// One service that may use the gateway. It must match each of the networks, password, certificate and service
/// account that the configuration gives it.
package struct Caller: Sendable {
    package let name: CallerName
    package let place: SourceLine
    /// Empty for any address.
    package internal(set) var networks: [IPRange] = []
    /// The keychain items that hold its passwords. Any of them will do, so that one can replace another.
    package internal(set) var passwords: [String] = []
    package internal(set) var certificate: CertificatePattern?
    package internal(set) var serviceAccount: ServiceAccount?
    package internal(set) var connectionLimit: Int?
    /// Requests a second, with bursts of as many.
    package internal(set) var rateLimit: Int?

    /// How it is recognised, under the configuration's keys.
    package var demands: JSON {
        [
            "name": name, "networks": networks.map(\.description), "password": passwords,
            "certificate": certificate,
            "service_account": serviceAccount,
        ]
    }

    /// Whether the address and the certificate match. A password or a token is checked separately.
    package func fits(_ address: IPAddress, certificateNames: [String]) -> Bool {
        if let certificate, !certificateNames.contains(where: certificate.matches) { return false }
        return networks.isEmpty || networks.contains { $0.contains(address) }
    }

    /// This caller with the demands and limits of `held` added. Nil if nobody could meet the demands of both.
    func restricted(by held: Caller) -> Caller? {
        var kept = self
        if !held.networks.isEmpty {
            kept.networks = networks.isEmpty ? held.networks : networks.overlap(with: held.networks)
            if kept.networks.isEmpty { return nil }
        }
        let shared = passwords.filter(held.passwords.contains)
        kept.passwords = [shared, passwords, held.passwords].first { !$0.isEmpty } ?? []
        if let narrower = held.certificate, certificate?.covers(narrower) ?? true {
            kept.certificate = narrower
        }
        kept.serviceAccount = serviceAccount ?? held.serviceAccount
        if !kept.passwords.isEmpty, kept.serviceAccount != nil { return nil }
        kept.connectionLimit = [connectionLimit, held.connectionLimit].compactMap(\.self).min()
        kept.rateLimit = [rateLimit, held.rateLimit].compactMap(\.self).min()
        return kept
    }
}
