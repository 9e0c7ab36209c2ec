import Addresses
import PKI
import Support
import Trust

/// Reads NSPinnedDomains, where subdomains reach one label and a host gets its parent's pins as well as its own.
package struct PinnedDomainsReader {
    private struct Domain {
        let host: HostName
        let pins: PinSet
        let includesSubdomains: Bool
        let place: SourceLine
    }

    package static let pinKey = "SPKI-SHA256-BASE64"
    private static let keys = ["NSIncludesSubdomains", "NSPinnedLeafIdentities", "NSPinnedCAIdentities"]

    let section: ForeignSection

    func read(_ field: Node.Field) -> PatternIndex {
        var domains: [Domain] = []
        for member in section.members(of: field) {
            section.builder.attempt { () throws(Problem) in
                if let domain = try domain(member) { domains.append(domain) }
            }
        }
        let byHost = Dictionary(grouping: domains, by: \.host)
        func covering(childrenOf host: HostName?) -> [Domain] {
            guard let host else { return [] }
            return byHost[host, default: []].filter(\.includesSubdomains)
        }
        var index = PatternIndex()
        for domain in domains {
            let matching = (byHost[domain.host] ?? []) + covering(childrenOf: domain.host.parent)
            index.set(union(of: matching, at: domain.place), for: HostPattern(.exact(domain.host)))
            guard domain.includesSubdomains, domain.host.address == nil else { continue }
            let below = union(of: covering(childrenOf: domain.host), at: domain.place)
            index.set(below, for: HostPattern(.children(domain.host)))
        }
        return index
    }

    private func union(of domains: [Domain], at place: SourceLine) -> PatternEntry {
        let leaf = domains.flatMap(\.pins.leaf)
        let ca = domains.flatMap(\.pins.ca)
        return PatternEntry(pins: PinSet(leaf: leaf.distinct, ca: ca.distinct), at: place)
    }

    /// Nil, with a warning, for an entry that iOS would pass over.
    private func domain(_ field: Node.Field) throws(Problem) -> Domain? {
        let settings = section.dictionary(field, known: Self.keys)
        let pins = PinSet(
            leaf: try pins(in: settings["NSPinnedLeafIdentities"]),
            ca: try pins(in: settings["NSPinnedCAIdentities"]))
        let includesSubdomains = section.boolean(settings["NSIncludesSubdomains"]) ?? false
        guard !pins.positions.isEmpty else {
            section.warnIgnored(
                "the entry for \(field.key.quoted), which has no pins", at: field.place,
                hint: "give it NSPinnedCAIdentities or NSPinnedLeafIdentities")
            return nil
        }
        return section.host(field.key, isCaseSensitive: false, at: field.place).map {
            Domain(host: $0, pins: pins, includesSubdomains: includesSubdomains, place: field.place)
        }
    }

    private func pins(in field: Node.Field?) throws(Problem) -> [Pin] {
        guard let field else { return [] }
        let shape = "each pin is a <dict> with the key \(Self.pinKey) and a <string>, inside an <array>"
        guard case .list(let items) = field.value.content else {
            throw field.value.unexpected("an array of pins", hint: shape)
        }
        guard !items.isEmpty else {
            throw Problem(
                "\(field.key) is empty, which no certificate can match", at: field.place,
                hint: "add a pin, or remove the key")
        }
        return try items.map { item throws(Problem) in
            guard case .map(let fields) = item.content,
                let value = fields.last(where: { $0.key == Self.pinKey })?.value,
                let text = value.text
            else { throw Problem("this pin has no \(Self.pinKey) string", at: item.place, hint: shape) }
            return try Pin(foreign: text, decodedAs: [UInt8](base64: text.trimmed), at: value.place)
        }
    }
}
