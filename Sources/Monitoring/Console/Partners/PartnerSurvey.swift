import Policy
import Support
import Telemetry

/// All that the console shows of the partners, as of one moment.
struct PartnerSurvey: Sendable {
    enum Health: String {
        /// No endpoint is up, or every recent request has failed.
        case down
        /// Some endpoint is down, or more than one recent request in twenty has failed.
        case degraded
        case up
        /// There has been no recent request, and nothing is known to be wrong.
        case idle

        init(endpointsUp: [Bool], recent: PartnerHistory.Counts) {
            let hasNoEndpoint = !endpointsUp.isEmpty && !endpointsUp.contains(true)
            if hasNoEndpoint || (recent.requests > 0 && recent.errors == recent.requests) {
                self = .down
            } else if endpointsUp.contains(false) || recent.errors * 20 > recent.requests {
                self = .degraded
            } else {
                self = recent.requests > 0 ? .up : .idle
            }
        }
    }

    /// What a request for the survey asks.
    struct Query {
        private(set) var period = PartnerHistory.Period.quarterHour
        /// The one partner that is wanted, by its pattern.
        private(set) var rule: String?

        init(_ parameters: [FormField]) throws(Problem) {
            for field in parameters where !field.value.isEmpty {
                switch field.name {
                case "rule": rule = field.value
                case "since":
                    guard let chosen = PartnerHistory.Period(rawValue: field.value) else {
                        throw Problem("\(field.value.quoted) is not a period", hint: "write 15m, 1h or 24h")
                    }
                    period = chosen
                default: throw Problem("\(field.name.quoted) is not a parameter", hint: "use since, rule")
                }
            }
        }
    }

    /// How far back a request counts towards a partner's health.
    private static let recentTime = Duration.minutes(5)

    let query: Query
    let now: Timestamp
    let configuration: Configuration
    let totals: [PartnerName: PartnerTotals]
    let history: PartnerHistory
    let endpoints: [PartnerName: [EndpointHealth.Status]]
    /// The pinned hosts that were recently seen, the latest first.
    let pinnedHosts: [HostSurvey]
    let expiries: [Expiry]

    var json: JSON {
        let wanted = partners.filter { query.rule == nil || $0.description == query.rule }
        return [
            "start": query.period.start(endingAt: now), "time": now,
            "step_seconds": Int(query.period.step.components.seconds),
            "more": wanted.count > API.rowLimit, "partners": wanted.prefix(API.rowLimit).map(json(of:)),
        ]
    }

    /// The rules that have had traffic, and then the other rules for a single host that do not deny.
    private var partners: [PartnerName] {
        let active = totals.keys.filter(configuration.has).sorted { $0.description < $1.description }
        let named = configuration.patterns.filter(\.isSingleHost).map(PartnerName.init)
        return active + named.filter { totals[$0] == nil && endpoints[$0] != nil }
    }

    private func json(of partner: PartnerName) -> JSON {
        let rule = configuration.rule(under: partner.pattern)
        let counts = totals[partner] ?? PartnerTotals()
        let statuses = endpoints[partner] ?? []
        let buckets = history.buckets(of: partner, over: query.period, at: now)
        let recent = history.buckets(of: partner, over: .quarterHour, at: now)
            .filter { $0.start >= now - Self.recentTime }
        let pins =
            pinnedHosts.first { $0.rule.pattern == partner.pattern }
            ?? HostSurvey(unseen: partner.description, rule: rule, credentials: configuration.credentials)
        let signing = rule.credentialNames.compactMap { configuration.credentials[$0]?.signingIdentity }
        let identities = (rule.identityNames + signing).distinct
        let facts: JSON = [
            "rule": partner, "place": rule.place,
            "health": Health(endpointsUp: statuses.map(\.isUp), recent: recent.sum).rawValue,
            "endpoints": statuses.map(\.json), "identities": identities,
            "credentials": rule.credentialNames, "pinning": pins.pinning.rawValue, "pins": pins.pinStates,
            "expiries": expiries.filter { $0.concerns(rule, identities: identities) }.sorted {
                $0.time < $1.time
            },
            "buckets": buckets.map { $0.counts.json.adding(["start": $0.start]) },
        ]
        return facts.adding(buckets.sum.json).adding(counts.json)
    }
}

extension Expiry {
    fileprivate func concerns(_ rule: Rule, identities: [String]) -> Bool {
        if case .identity(let name) = thing { return identities.contains(name) }
        let pinsPattern = rule.pattern(of: .pins)
        if case .pins(let pattern) = thing { return rule.pins != nil && pattern == pinsPattern }
        if case .pinnedCertificate(let pattern, _) = thing {
            return rule.pins != nil && pattern == pinsPattern
        }
        return false
    }
}

extension EndpointHealth.Status {
    fileprivate var json: JSON {
        let fault = lastFault.map { ["name": $0.name, "detail": $0.detail, "time": $0.time] as JSON }
        return ["name": endpoint, "up": isUp, "since": since, "last_fault": fault]
    }
}

extension PartnerTotals {
    /// The callers and the faults, the most frequent first, and the phases that have taken place.
    fileprivate var json: JSON {
        let callers = requests.map { caller, counts in
            let errors = counts.filter(\.key.isError)
            return (
                name: caller?.text, requests: counts.values.reduce(0, +), errors: errors.values.reduce(0, +)
            )
        }
        let phases = ExchangePhase.allCases.compactMap { phase -> JSON? in
            guard let times = durations[phase], times.count > 0 else { return nil }
            return ["name": phase.name, "count": times.count, "mean_ms": times.sumMilliseconds / times.count]
        }
        return [
            "callers": callers.sorted { ($1.requests, $0.name ?? "") < ($0.requests, $1.name ?? "") }
                .map { ["name": $0.name, "requests": $0.requests, "errors": $0.errors] as JSON },
            "faults": faults.sorted { ($1.value, $0.key) < ($0.value, $1.key) }
                .map { ["name": $0.key, "count": $0.value] as JSON },
            "phases": phases,
        ]
    }
}
