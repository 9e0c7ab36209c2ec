import Addresses
import Support

/// Who gains or loses which host, request, identity or credential.
struct AccessChanges {
    /// The keys whose effects this puts into words.
    static let settings: Set<Setting> = [.action, .callers, .identity, .credential, .requests]

    private enum Verb: String { case gain, lose, keep, send }

    /// A change without its subject, so that the callers who share it can be named together.
    private struct Predicate: Hashable {
        let effect: Change.Effect
        let setting: Setting
        let verb: Verb
        let object: String
    }

    /// What one caller gets at a host that it may reach.
    private struct Reach {
        let rule: Rule
        let caller: CallerName?
        let credentials: CredentialTable

        /// None or one.
        var identities: [String] { [rule.identity(for: caller)].compactMap(\.self) }
    }

    /// What becomes of a request that passes.
    private struct Treatment: Equatable {
        let isReported: Bool
        let credentials: [String]
        /// The keychain items that each of `credentials` uses.
        let keys: [String: [KeychainItemName]]
        let headers: Set<FixedHeader>
    }

    /// What becomes of one request under each configuration. Nil where it is refused.
    private struct Treatments: Equatable {
        let before: Treatment?
        let after: Treatment?
    }

    private(set) var changes: [Change] = []
    /// The regions in which something changes for some caller.
    private(set) var changedRegions: Set<Region> = []

    init(from old: Configuration, to new: Configuration, in regions: [RegionPair]) {
        let named = old.callers.names.union(new.callers.names).sorted()
        let admitsUnnamed = old.callers.isEmpty || new.callers.isEmpty
        let callers: [CallerName?] = named + (admitsUnnamed ? [nil] : [])
        let unnamed = named.isEmpty ? "any caller" : "any unnamed caller"
        for pair in regions {
            let samples = SampleRequests(of: pair.old.requests, and: pair.new.requests)
            var order: [Predicate] = []
            var subjects: [Predicate: [String]] = [:]
            for caller in callers {
                let before = Self.reach(of: caller, in: pair.region, by: pair.old, under: old)
                let after = Self.reach(of: caller, in: pair.region, by: pair.new, under: new)
                for predicate in Self.predicates(from: before, to: after, at: pair.label, trying: samples) {
                    order.append(predicate)
                    subjects[predicate, default: []].append(caller?.text ?? unnamed)
                }
            }
            if !order.isEmpty { changedRegions.insert(pair.region) }
            changes += order.distinct.map { Self.change($0, for: subjects[$0]?.distinct ?? [], in: pair) }
        }
    }

    private static func change(_ predicate: Predicate, for callers: [String], in pair: RegionPair) -> Change {
        let verb = predicate.verb.rawValue + (callers.count == 1 ? "s" : "")
        // A host that is denied on neither side is gained or lost through `callers`, so that is the line to show.
        let isHostGainedOrLost = predicate.setting == .action && predicate.verb != .keep
        let isEverDenied = pair.old.action == .deny || pair.new.action == .deny
        let isByCallers = isHostGainedOrLost && !isEverDenied && pair.old.callers != pair.new.callers
        let setting = isByCallers ? .callers : predicate.setting
        let place = pair.new.place(of: setting) ?? pair.new.place ?? pair.old.place
        return Change(
            effect: predicate.effect, key: setting.rawValue,
            text: "\(callers.listed) \(verb) \(predicate.object)", place: place)
    }

    /// Nil if the caller is refused there, whatever its request.
    private static func reach(
        of name: CallerName?, in region: Region, by rule: Rule, under configuration: Configuration
    ) -> Reach? {
        // Where no callers are configured, everyone is let in without a name.
        let caller = configuration.callers.isEmpty ? nil : name
        guard configuration.callers.isEmpty || name.flatMap({ configuration.callers[$0] }) != nil,
            !rule.refusesAll(on: region.port)
        else { return nil }
        if let admitted = rule.callers, caller.map(admitted.contains) != true { return nil }
        if case .exact(let host)? = region.hosts {
            let endpoint = Endpoint(host: host, port: region.port ?? 443)
            let isRead = rule.mode == .intercept && rule.payload == .http
            if configuration.credentials.closes(endpoint, to: isRead ? .requests : .opaque, under: rule) {
                return nil
            }
        }
        return Reach(rule: rule, caller: caller, credentials: configuration.credentials)
    }

    private static func predicates(
        from before: Reach?, to after: Reach?, at host: String, trying samples: SampleRequests
    ) -> [Predicate] {
        guard let after else {
            return before == nil
                ? [] : [Predicate(effect: .tightens, setting: .action, verb: .lose, object: host)]
        }
        var found: [Predicate] = []
        if let before {
            found += reporting(
                from: before.rule.action == .report, to: after.rule.action == .report, of: host, by: .action)
        } else {
            let limit = after.rule.requests == nil ? "" : ", as far as its requests allow"
            let remark = after.rule.action == .report ? ", where each use is reported" : ""
            found.append(
                Predicate(effect: .loosens, setting: .action, verb: .gain, object: host + limit + remark))
        }
        found += grants(by: .identity, from: before?.identities ?? [], to: after.identities) {
            "the identity \($0) for \(host)"
        }
        let groups = samples.groups { request in
            Treatments(
                before: before.flatMap { treatment(of: request, given: $0) },
                after: treatment(of: request, given: after))
        }
        for group in groups {
            let requests = group.label.map { "\($0) at \(host)" }
            found += predicates(from: group.outcome.before, to: group.outcome.after, of: requests, at: host)
        }
        return found
    }

    /// `requests` is nil if all the host's requests are alike.
    private static func predicates(
        from before: Treatment?, to after: Treatment?, of requests: String?, at host: String
    ) -> [Predicate] {
        var found: [Predicate] = []
        if let requests, (before == nil) != (after == nil) {
            found.append(
                Predicate(
                    effect: after == nil ? .tightens : .loosens, setting: .requests,
                    verb: after == nil ? .lose : .gain, object: requests))
        }
        guard let after else { return found }
        let target = requests ?? host
        found += grants(by: .credential, from: before?.credentials ?? [], to: after.credentials) {
            "the credential \($0) for \(target)"
        }
        guard let before else { return found }
        // A credential that keeps its name can still be pointed at another team's key.
        for name in after.credentials where before.credentials.contains(name) {
            found += grants(by: .credential, from: before.keys[name] ?? [], to: after.keys[name] ?? []) {
                "\($0) for \(target), through the credential \(name)"
            }
        }
        found += reporting(from: before.isReported, to: after.isReported, of: target, by: .requests)
        if before.headers != after.headers {
            let names = before.headers.symmetricDifference(after.headers).map(\.name).distinct.sorted()
            found.append(
                Predicate(
                    effect: .alters, setting: .requests, verb: .send,
                    object: "another \(names.listed) with \(target)"))
        }
        return found
    }

    private static func treatment(of request: RequestSpellings, given reach: Reach) -> Treatment? {
        var effect = RequestEntry.Effect()
        if let requests = reach.rule.requests {
            guard case .entry(let entry) = requests.decide(request, by: reach.caller) else { return nil }
            effect = entry.effect
        }
        guard effect.action != .deny else { return nil }
        let names = (effect.credentials ?? reach.rule[RuleKeys.credential]).names(for: reach.caller)
        var keys: [String: [KeychainItemName]] = [:]
        for name in names { keys[name] = reach.credentials[name]?.keychainItems }
        return Treatment(
            isReported: effect.action == .report, credentials: names, keys: keys, headers: Set(effect.headers)
        )
    }

    /// What is gained and lost between two lists. `object` puts one item into words.
    private static func grants<Item: Equatable>(
        by setting: Setting, from before: [Item], to after: [Item], object: (Item) -> String
    ) -> [Predicate] {
        let gained = after.filter { !before.contains($0) }
        let lost = before.filter { !after.contains($0) }
        return gained.map { Predicate(effect: .loosens, setting: setting, verb: .gain, object: object($0)) }
            + lost.map { Predicate(effect: .tightens, setting: setting, verb: .lose, object: object($0)) }
    }

    private static func reporting(from before: Bool, to after: Bool, of target: String, by setting: Setting)
        -> [Predicate]
    {
        guard before != after else { return [] }
        let object = "\(target), \(after ? "where each use is now reported" : "which is no longer reported")"
        return [
            Predicate(effect: after ? .tightens : .loosens, setting: setting, verb: .keep, object: object)
        ]
    }
}

extension Credential {
    fileprivate var keychainItems: [KeychainItemName] {
        [signingIdentity.map(KeychainItemName.identity), secretName.map(KeychainItemName.secret)].compactMap(
            \.self)
    }
}
