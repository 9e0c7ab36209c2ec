import Addresses
import Journal
import PKI
import Policy
import Support
import Trust

/// One host's pins, held against the chains that it has lately served.
struct HostSurvey: Sendable, JSONRepresentable {
    enum Pinning: String {
        case pinned, unpinned
        case reportOnly = "report-only"
        case expired = "pins-expired"
    }

    /// Whether report-only pins could be enforced without an outage.
    enum Outlook: String {
        case ready
        case wouldBlock = "would-block"
        case noBackup = "no-backup"
        case notSeen = "not-seen"
    }

    static let lately = Duration.days(30)

    /// An endpoint that was seen, or a pattern under which none was.
    let name: String
    let rule: Rule
    private var seen: SeenEndpoint?
    /// The latest first. Read only where there are pins.
    private var chains: [Sighting] = []

    var pinning: Pinning {
        guard let pins = rule.pins else { return .unpinned }
        return pins.hasExpired(at: .now) ? .expired : pins.enforce ? .pinned : .reportOnly
    }

    private var passedPaths: [[Certificate]] { chains.filter { $0.refusal == nil }.map(\.path) }

    /// On the latest path that passed.
    var pinnedCertificates: [Certificate] {
        let pins = rule.pins?.all ?? []
        return passedPaths.first?.filter { pins.contains($0.pin) } ?? []
    }

    private var outlook: Outlook? {
        guard pinning == .reportOnly, let pins = rule.pins else { return nil }
        guard let today = passedPaths.first?.map(\.pin) else { return .notSeen }
        guard passedPaths.allSatisfy({ pins.matches(on: $0) != nil }) else { return .wouldBlock }
        return pins.positions.allSatisfy { !pins[$0].allSatisfy(today.contains) } ? .ready : .noBackup
    }

    private var pinStates: [JSON] {
        guard let pins = rule.pins else { return [] }
        // A chain that was refused has no validated path, and so meets no pin.
        let path = chains.first?.path
        return pins.positions.flatMap { position in
            pins[position].map { pin -> JSON in
                [
                    "pin": pin, "list": position.rawValue,
                    "matches": path?.meets([pin], as: position),
                    "subject": passedPaths.joined().first { $0.pin == pin }?.subject,
                ]
            }
        }
    }

    var json: JSON {
        [
            "name": name, "host": seen?.endpoint.host, "pinning": pinning.rawValue,
            "outlook": outlook?.rawValue,
            "action": rule.action.rawValue, "rule": rule.place(of: .pins) ?? rule.place,
            "identities": rule.identityNames,
            "expires": rule.pins?.expires, "pins": pinStates, "last_seen": seen?.lastSeen,
            "refusal": seen?.refusal,
            "matches": rule.pins.flatMap { pins in chains.first.map { pins.matches(on: $0.path) != nil } },
        ]
    }
}

extension HostSurvey {
    /// The endpoints lately seen, and then the allowed or pinned patterns that those do not stand for.
    static func all(under configuration: Configuration, in store: any JournalStore) throws(Problem)
        -> [HostSurvey]
    {
        let seen = try seen(under: configuration, in: store) { _ in true }
        let names = Set(seen.compactMap { $0.seen?.endpoint.host })
        let pinned = Set(seen.map { $0.rule.pattern(of: .pins) })
        let others = configuration.patterns.lazy.compactMap { pattern -> HostSurvey? in
            let rule = configuration.rule(under: pattern)
            let isCovered =
                if case .exact(let host) = pattern.hosts { names.contains(host) } else {
                    pinned.contains(pattern)
                }
            return isCovered || (rule.action == .deny && rule.pins == nil)
                ? nil : HostSurvey(name: pattern.description, rule: rule)
        }
        return seen + others.prefix(API.rowLimit + 1)
    }

    static func pinned(under configuration: Configuration, in store: any JournalStore) throws(Problem)
        -> [HostSurvey]
    {
        try seen(under: configuration, in: store) { $0.pins != nil }
    }

    private static func seen(
        under configuration: Configuration, in store: any JournalStore, where isWanted: (Rule) -> Bool
    )
        throws(Problem) -> [HostSurvey]
    {
        let since = Timestamp.now - lately
        var surveys: [HostSurvey] = []
        for seen in try store.seenEndpoints(since: since, limit: 100 * API.rowLimit)
        where surveys.count <= API.rowLimit {
            let rule = configuration.rules.rule(for: seen.endpoint)
            guard isWanted(rule) else { continue }
            let chains = rule.pins == nil ? [] : try store.seenChains(of: seen.endpoint.host, since: since)
            surveys.append(
                HostSurvey(
                    name: seen.endpoint.description, rule: rule, seen: seen,
                    chains: chains.map(\.sighting).filter { $0.endpoint == seen.endpoint }))
        }
        return surveys
    }
}
