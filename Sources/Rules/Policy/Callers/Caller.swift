import Addresses
import Support

package struct CallerName: Hashable, Comparable, Sendable, JSONString {
    package let text: String

    package init(_ text: String) { self.text = text }

    package var description: String { text }

    package static func < (left: Self, right: Self) -> Bool { left.text < right.text }
}

/// One service that may use the gateway. It must match each of the networks, password and certificate that
/// the configuration gives it.
package struct Caller: Sendable {
    package let name: CallerName
    package let place: SourceLine
    /// Empty for any address.
    package internal(set) var networks: [IPRange] = []
    /// The name of the keychain item that holds the password.
    package internal(set) var password: String?
    /// A URI, or a DNS name in canonical form, that its client certificate must have.
    package internal(set) var certificate: String?
    package internal(set) var connectionLimit: Int?
    /// Requests a second, with bursts of as many.
    package internal(set) var rateLimit: Int?

    /// Whether the address and the certificate match. The password is checked separately.
    package func fits(_ address: IPAddress, certificateNames: [String]) -> Bool {
        if let certificate, !certificateNames.contains(certificate) { return false }
        return networks.isEmpty || networks.contains { $0.contains(address) }
    }

    /// This caller with the demands and limits of `held` added. Nil if the two have no network in common.
    func restricted(by held: Caller) -> Caller? {
        var kept = self
        if !held.networks.isEmpty {
            kept.networks = networks.isEmpty ? held.networks : networks.overlap(with: held.networks)
            if kept.networks.isEmpty { return nil }
        }
        kept.password = password ?? held.password
        kept.certificate = certificate ?? held.certificate
        kept.connectionLimit = [connectionLimit, held.connectionLimit].compactMap(\.self).min()
        kept.rateLimit = [rateLimit, held.rateLimit].compactMap(\.self).min()
        return kept
    }
}
