import Addresses
import Support

extension Configuration {
    /// Whether any rule has a standby, a source address or a limit.
    package var hasPartnerSettings: Bool {
        rules.statements.contains { statement in
            let setting = statement.value.setting
            return setting == .sourceAddress || setting.section == .limits
                || (statement.value[RuleKeys.connectTo]?.count ?? 0) > 1
        }
    }

    /// Each source address that a rule names.
    package var sourceAddresses: [(address: IPAddress, place: SourceLine)] {
        rules.statements.compactMap { statement in
            (statement.value[RuleKeys.sourceAddress] ?? nil).map { (address: $0, place: statement.place) }
        }
    }

    /// The endpoints, source addresses and limits that cannot do what they say.
    package var adviceOnPartners: [Problem] {
        guard hasPartnerSettings else { return [] }
        let affecting: Set<Setting> = [
            .connectTo, .sourceAddress, .via, .maxConnections, .maxRequestsPerSecond,
        ]
        let affected = RuleTable.regions(affecting: affecting, in: [rules]).map { rules.rule(for: $0) }
        return (affected.flatMap(\.adviceOnSourceAddress) + idleQueueSettings).distinct
    }

    /// A queue's settings in a rule for one host that has nothing to queue for.
    private var idleQueueSettings: [Problem] {
        rules.statements.compactMap { statement in
            let setting = statement.value.setting
            guard setting == .maxWait || setting == .maxWaiting, statement.pattern?.isSingleHost == true
            else { return nil }
            let rule = rule(under: statement.pattern)
            guard rule[RuleKeys.maxConnections] == nil, rule[RuleKeys.maxRequestsPerSecond] == nil else {
                return nil
            }
            return Problem(
                "`\(setting)` does nothing here, since no request ever waits", at: statement.place,
                hint: "add `max_connections` or `max_requests_per_second`, or remove it")
        }
    }
}

extension Rule {
    fileprivate var adviceOnSourceAddress: [Problem] {
        guard let source = sourceAddress else { return [] }
        if let via {
            return [
                Problem(
                    "the partner will see the address of the parent proxy \(via.endpoint), and not \(source)",
                    at: place(of: .sourceAddress),
                    hint: "set `via: none` for this host, unless it is the parent that admits by address")
            ]
        }
        return connectTo.filter { $0.host.address?.isV4 == !source.isV4 }.map {
            Problem(
                "\($0) cannot be reached from \(source), since one is IPv4 and the other IPv6",
                at: place(of: .connectTo), hint: "change the endpoint or `source_address`")
        }
    }
}
