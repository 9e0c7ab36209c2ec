import Addresses
import HTTP
import Journal
import Policy
import Support

/// What a rule makes of one request that it lets pass.
package struct RequestClearance {
    /// The entry of `requests` that decided. Nil if the rule has none.
    package let entry: RequestEntry?
    /// Keys of `Configuration.credentials`.
    package let credentials: [String]
    /// Of two with the same name, the later counts.
    package let headers: [FixedHeader]
    /// What to put in the journal, for an entry with `action: report`.
    package let report: Violation?
}

extension RequestSpellings {
    package init(_ head: RequestHead) {
        self.init(
            method: head.methodName, path: head.losslessPath,
            fields: head.fields.all(alike: Self.overrideNames))
    }
}

/// The decisions that are made for each request.
extension Admission {
    /// The most of a method or a path that a record holds.
    private static let recordedTextLimit = 1024

    /// `isTokenHost` says whether the host hands out the gateway's tokens.
    package func judge(_ request: RequestSpellings, isTokenHost: Bool) throws(Refusal) -> RequestClearance {
        let entry = try rule.requests.map { rules throws(Refusal) in try self.entry(for: request, in: rules) }
        // A catch-all entry, perhaps an inherited one, does not open a host that is otherwise closed.
        if isTokenHost, let entry, !entry.namesPaths, rule.credentialNames.isEmpty {
            throw .violation(
                requestViolation(
                    request, at: entry.place,
                    "\(endpoint.host) hands out tokens, and no entry names this path",
                    fix: "give the entry `paths` that name the public documents"))
        }
        let choice = entry?.effect.credentials ?? rule[RuleKeys.credential]
        var report: Violation?
        if let entry, entry.effect.action == .report {
            report = requestViolation(
                request, at: entry.place, "an entry of `requests` reports it",
                fix: "if the call is meant, add an entry for it above that one")
            report?.action = .reported
        }
        return RequestClearance(
            entry: entry, credentials: choice.names(for: destination.caller),
            headers: rule.headers + (entry?.effect.headers ?? []), report: report)
    }

    /// Refuses the methods whose response repeats the request, and so would show the caller its credential.
    package func refuseEcho(of request: RequestSpellings) throws(Refusal) {
        guard request.names(method: "TRACE") || request.names(method: "TRACK") else { return }
        throw refusal(
            .denied, .credential, "TRACE would show the caller the credential for \(endpoint.host)",
            fix: "use another method")
    }

    /// Refuses a request that some server could route to one of those paths, or below it.
    package func refuse(_ request: RequestSpellings, ifItMayReach tokenPaths: [String]) throws(Refusal) {
        let path = LoosePath(request.path)
        guard request.hasPathOverride || tokenPaths.contains(where: { path.mayLead(to: LoosePath($0)) })
        else { return }
        throw refusal(
            .denied, .credential, "the request may lead to where \(endpoint.host) hands out tokens",
            fix: "call the API alone; the gateway gets the token and adds it")
    }

    private func entry(for request: RequestSpellings, in rules: RequestRules) throws(Refusal) -> RequestEntry
    {
        let place = rule.place(of: .requests)
        switch rules.decide(request, by: destination.caller) {
        case .entry(let entry) where entry.effect.action != .deny:
            return entry
        case .entry(let entry):
            throw .violation(
                requestViolation(
                    request, at: entry.place, "an entry of `requests` denies it",
                    fix: "if the call is meant, add an entry for it above that one"))
        case .noEntry:
            throw .violation(
                requestViolation(request, at: place, "no entry of `requests` matches it", fix: nil))
        case .ambiguous:
            throw .violation(
                requestViolation(
                    request, at: place,
                    "the origin could read it as another request, which `requests` treats differently",
                    fix:
                        "send the path as an entry spells it, with no header that overrides its method or URL; "
                        + "for an id with an escaped slash, end the entry's path with /**"
                ))
        }
    }

    private func requestViolation(
        _ request: RequestSpellings, at place: SourceLine?, _ reason: String, fix: String?
    )
        -> Violation
    {
        func recorded(_ text: String) -> String {
            String(decoding: text.utf8.prefix(Self.recordedTextLimit), as: UTF8.self).printable
        }
        let method = recorded(request.method)
        let path = recorded(request.path)
        let caller = destination.caller.map { " by \($0)" } ?? ""
        var violation = violation(
            .requestDenied, .requests, "the request \(method) \(path) to \(endpoint)\(caller): \(reason)")
        violation.rule = place
        violation.method = method
        violation.path = path
        violation.fix = fix
        return violation
    }
}
