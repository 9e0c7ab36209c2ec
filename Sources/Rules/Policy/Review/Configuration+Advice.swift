import Addresses
import PKI
import Support
import Trust

extension Configuration {
    /// How far ahead `check` looks for something that expires.
    package static let expiryHorizon = Duration.days(30)

    /// What is valid today, but is likely to cause an outage or to grant more than was meant.
    package func advice(at now: Timestamp) -> [Problem] {
        var advice = credentials.all.compactMap { self.advice(on: $0) } + adviceOnReportOnlyPins(at: now)
        advice += adviceOnRequestRules
        advice += adviceOnPartners
        var anchorFiles: Set<FilePath> = []
        for statement in rules.statements {
            if let pins = statement.value.pins {
                advice += self.advice(on: pins, at: now).map { $0.located(at: statement.place) }
            }
            if case .byCaller(let names)? = statement.value[RuleKeys.identity] {
                advice += callersLeftOut(of: names, by: statement)
            }
            if statement.value[RuleKeys.commonName] == true,
                rule(under: statement.pattern)[RuleKeys.anchors] == [.system]
            {
                advice.append(
                    Problem(
                        "`common_name` has no effect under the system's roots", at: statement.place,
                        hint: "get the partner's CA, \(SettingAdvice.newAnchor)"))
            }
            for case .file(let loaded) in statement.value[RuleKeys.anchors] ?? [] {
                guard anchorFiles.insert(loaded.file).inserted,
                    let expiry = Self.nearExpiry(of: loaded.contents.certificates, at: now)
                else { continue }
                advice.append(
                    Problem(
                        "the last anchor in \(loaded.file) \(expiry)", at: statement.place,
                        hint: "add its successor"))
            }
        }
        advice += rules.index.patterns.compactMap(wildcardOnPublicSuffix)
        return advice.distinct
    }

    /// Lists of several pins that only look as if they had a backup: one chain has all of them.
    package func adviceOnBackups(given chains: [PassedChain]) -> [Problem] {
        chains.flatMap { chain -> [Problem] in
            let rule = rules.rule(for: chain.endpoint)
            let onPath = Set(chain.path.map(\.pin))
            guard let pins = rule.pins else { return [] }
            return pins.positions.filter { pins[$0].count > 1 && onPath.isSuperset(of: pins[$0]) }.map {
                Problem(
                    "`\($0)` has no backup pin, as all its keys are on one chain of \(chain.endpoint.host)",
                    at: rule.place(of: .pins), hint: Self.backupHint)
            }
        }.distinct
    }

    private static let backupHint =
        "ask the host's operator for its next key or its second CA, and pin that too"

    private func advice(on pins: PinSet, at now: Timestamp) -> [Problem] {
        var advice: [Problem] = []
        let all = pins.leaf + pins.ca + pins.any
        if let day = pins.expires, day.start <= now + Self.expiryHorizon {
            advice.append(
                Problem(
                    pins.hasExpired(at: now)
                        ? "these pins expired on \(day), and no longer block"
                        : "these pins expire on \(day), and stop blocking then",
                    hint: "confirm them with the host's operator, and set a later date"))
        }
        if all.contains(where: { $0.isPlaceholder }) {
            advice.append(
                Problem("one of these pins is a placeholder, which matches no key", hint: Pin.advice))
        }
        for position in pins.positions where pins[position].count(where: { !$0.isPlaceholder }) < 2 {
            advice.append(
                Problem(
                    "`\(position)` has no backup pin, so a change of that key is an outage",
                    hint: Self.backupHint))
        }
        if pins.positions == [.leaf] {
            advice.append(
                Problem(
                    "these pins are leaf-only, and a leaf's key usually changes at each renewal",
                    hint: "pin the issuing CA under `ca` instead, unless the next key is pinned in advance"))
        }
        for certificates in all.compactMap({ pinnedCertificates[$0] }) {
            guard let expiry = Self.nearExpiry(of: certificates, at: now), let first = certificates.first
            else {
                continue
            }
            advice.append(
                Problem(
                    "the pinned certificate \(first.subject) \(expiry)", hint: "pin its successor as well"))
        }
        return advice
    }

    /// When the last of the certificates expires, in words. Nil if that is beyond `expiryHorizon`.
    private static func nearExpiry(of certificates: [Certificate], at now: Timestamp) -> String? {
        guard let last = certificates.map(\.notAfter).max(), last <= now + expiryHorizon else { return nil }
        return "\(last <= now ? "expired" : "expires") on \(last.day)"
    }

    private func callersLeftOut(of names: [CallerName: String], by statement: Statement) -> [Problem] {
        let rule = rule(under: statement.pattern)
        let missing = (rule.callers ?? callers.names).subtracting(names.keys).sorted()
        guard !missing.isEmpty else { return [] }
        return [
            Problem(
                "these callers may connect, but get no identity: \(missing.map(\.text).joined(separator: ", "))",
                at: statement.place,
                hint: "give each one an identity, or leave it out of the rule's `callers`")
        ]
    }

    private func wildcardOnPublicSuffix(_ pattern: HostPattern) -> Problem? {
        switch pattern.hosts {
        case .exact, .range: return nil
        case .children(let name), .tree(let name):
            guard name.isPublicSuffix, let entry = rules.index[pattern],
                entry.statements.contains(where: { $0.value[RuleKeys.action] != .deny })
            else { return nil }
            return Problem(
                "\(pattern) is a wildcard on a public suffix, under which anyone can register a name",
                at: entry.place, hint: "name the domain that the partner owns")
        }
    }
}
