import Addresses
import Support

/// Checks of `requests`, `credential` and `headers` that need more than one part of the configuration.
extension Configuration {
    var errorsInRequestRules: [Problem] {
        let skipped = tunnels.filter { $0.rule.requests != nil }.map { tunnel in
            Problem(
                "a `tunnel` listener would skip the `requests` that \(tunnel.target) has", at: tunnel.place,
                hint: "make it an `http` listener, or set `requests: any` for that host and port")
        }
        return skipped
            + credentialChoices.flatMap { choice, place in
                choice.lists.compactMap { clash(in: $0, at: place) }
            }
    }

    var adviceOnRequestRules: [Problem] {
        let skipped = tunnels.filter { !$0.rule.credentialNames.isEmpty || !$0.rule.headers.isEmpty }.map {
            tunnel in
            Problem(
                "a `tunnel` listener relays bytes, so \(tunnel.target) gets no credential or headers through it",
                at: tunnel.place, hint: "make it an `http` listener if its callers speak HTTP")
        }
        let shadowed = requestLists.flatMap { $0.shadowed(among: callers.names) }.map { entry, earlier in
            let takers = earlier.map(\.description).joined(separator: " and ")
            return Problem(
                "this entry of `requests` can never match, as all its requests are taken by \(takers)",
                at: entry.place, hint: "move it further up, or remove it")
        }
        return skipped + shadowed + adviceOnExcludedCallers
    }

    private var adviceOnExcludedCallers: [Problem] {
        guard !requestLists.isEmpty else { return [] }
        let merged = RuleTable.regions(affecting: [.requests, .callers], in: [rules]).map {
            rules.rule(for: $0)
        }
        var reachable: Set<RequestEntry> = []
        var excluded: [RequestEntry] = []
        for rule in merged {
            for entry in rule.requests?.entries ?? [] {
                let isExcluded = entry.callers.map { rule.callers?.isDisjoint(with: $0) ?? false } ?? false
                if isExcluded { excluded.append(entry) } else { reachable.insert(entry) }
            }
        }
        return excluded.filter { !reachable.contains($0) }.map {
            Problem(
                "this entry of `requests` can never match, as the rule's `callers` admits none of its callers",
                at: $0.place, hint: "add them to the rule's `callers`, or remove the entry")
        }
    }

    private var tunnels: [(target: Endpoint, rule: Rule, place: SourceLine?)] {
        listeners.compactMap { listener in
            guard case .tunnel(let target) = listener.kind else { return nil }
            return (target, rules.rule(for: target), listener.place)
        }
    }

    private var requestLists: [RequestRules] {
        rules.statements.compactMap { $0.value[RuleKeys.requests] ?? nil }
    }

    private var credentialChoices: [(CredentialChoice, SourceLine)] {
        let ofRules = rules.statements.compactMap { statement in
            statement.value[RuleKeys.credential].map { ($0, statement.place) }
        }
        let ofEntries = requestLists.flatMap(\.entries).compactMap { entry in
            entry.effect.credentials.map { ($0, entry.place) }
        }
        return ofRules + ofEntries
    }

    /// The error of two credentials that go together and set the same field.
    private func clash(in names: [String], at place: SourceLine) -> Problem? {
        var setters: [String: String] = [:]
        for credential in names.compactMap({ credentials[$0] }) {
            for field in credential.fieldNames {
                guard let earlier = setters.updateValue(credential.name, forKey: field.lowercased()) else {
                    continue
                }
                return Problem(
                    "the credentials \(earlier.quoted) and \(credential.name.quoted) both set \(field)",
                    at: place, hint: "keep one, or give one of them another `header`")
            }
        }
        return nil
    }
}
