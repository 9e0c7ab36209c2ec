import Addresses
import Journal
import PKI
import PinLifecycle
import Policy
import Support
import Trust

/// One host's pins, compared with the chains that the host has recently served.
struct HostSurvey: Sendable, JSONRepresentable {
    enum Pinning: String {
        case pinned, unpinned
        case reportOnly = "report-only"
        case expired = "pins-expired"
    }

    /// Whether report-only pins could be enforced without an outage.
    enum Enforceability: String {
        case ready
        case wouldBlock = "would-block"
        case noBackup = "no-backup"
        case notSeen = "not-seen"
    }

    /// How far back a chain counts as recent.
    static let window = Duration.days(30)

    /// The endpoint that was seen, or a rule's pattern if no endpoint under it was seen.
    let name: String
    let rule: Rule
    private let credentials: CredentialTable
    private var seen: SeenEndpoint?
    /// The recent chains, latest first. Empty if the rule has no pins, since nothing then reads them.
    private var chains: [Sighting] = []

    var pinning: Pinning {
        guard let pins = rule.pins else { return .unpinned }
        if pins.hasExpired(at: .now) { return .expired }
        return pins.enforce ? .pinned : .reportOnly
    }

    private var passedPaths: [[Certificate]] { chains.filter { $0.refusal == nil }.map(\.path) }

    /// The pinned certificates on the latest path that passed validation.
    var pinnedCertificates: [Certificate] {
        let pins = rule.pins?.all ?? []
        return passedPaths.first?.filter { pins.contains($0.pin) } ?? []
    }

    /// Nil unless the pins are report-only.
    private var enforceability: Enforceability? {
        guard pinning == .reportOnly, let pins = rule.pins else { return nil }
        guard let inUse = passedPaths.first?.map(\.pin) else { return .notSeen }
        guard passedPaths.allSatisfy({ pins.matches(on: $0) != nil }) else { return .wouldBlock }
        let eachListHasBackup = pins.positions.allSatisfy { position in
            pins[position].contains { !inUse.contains($0) }
        }
        return eachListHasBackup ? .ready : .noBackup
    }

    /// Nil if there are no pins, or no chain was seen.
    private var latestChainMatches: Bool? {
        guard let pins = rule.pins, let latest = chains.first else { return nil }
        return pins.matches(on: latest.path) != nil
    }

    var pinStates: [JSON] {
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
            "outlook": enforceability?.rawValue,
            "action": rule.action.rawValue, "rule": rule.place(of: .pins) ?? rule.place,
            "identities": rule.identityNames,
            "signatures": rule.credentialNames.compactMap { credentials[$0]?.signatureJSON },
            "expires": rule.pins?.expires, "pins": pinStates, "last_seen": seen?.lastSeen,
            "refusal": seen?.refusal,
            "matches": latestChainMatches,
        ]
    }
}

extension HostSurvey {
    /// For a pattern under which no endpoint was seen.
    init(unseen name: String, rule: Rule, credentials: CredentialTable) {
        self.init(name: name, rule: rule, credentials: credentials)
    }

    /// The endpoints that were recently seen, then each allowed or pinned pattern that none of them covers.
    static func all(under configuration: Configuration, in store: any JournalStore) throws(Problem)
        -> [HostSurvey]
    {
        let seen = try seen(under: configuration, in: store) { _ in true }
        let reached = Set(seen.map(\.rule.pattern))
        let pinned = Set(seen.map { $0.rule.pattern(of: .pins) })
        let others = configuration.patterns.lazy.compactMap { pattern -> HostSurvey? in
            let rule = configuration.rule(under: pattern)
            // A host's rule is covered only by an endpoint that it governs, and not by another of its ports.
            let isCovered =
                if case .exact = pattern.hosts { reached.contains(pattern) } else { pinned.contains(pattern) }
            let isPlainDenial = rule.action == .deny && rule.pins == nil
            if isCovered || isPlainDenial { return nil }
            return HostSurvey(unseen: pattern.description, rule: rule, credentials: configuration.credentials)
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
        let since = Timestamp.now - window
        var surveys: [HostSurvey] = []
        for seen in try store.seenEndpoints(since: since, limit: 100 * API.rowLimit)
        where surveys.count <= API.rowLimit {
            let rule = configuration.rules.rule(for: seen.endpoint)
            guard isWanted(rule) else { continue }
            let chains = rule.pins == nil ? [] : try store.seenChains(of: seen.endpoint.host, since: since)
            surveys.append(
                HostSurvey(
                    name: seen.endpoint.description, rule: rule, credentials: configuration.credentials,
                    seen: seen,
                    chains: chains.map(\.sighting).filter { $0.endpoint == seen.endpoint }))
        }
        return surveys
    }
}
