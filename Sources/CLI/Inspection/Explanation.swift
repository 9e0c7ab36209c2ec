import Addresses
import HTTP
import Journal
import Policy
import Support
import Trust
import Upstream

/// What the gateway does with a request to one endpoint, and the settings that make it so.
package struct Explanation {
    private let asked: Endpoint
    private let admission: Result<Admission, Refusal>
    /// After an upgrade this is the rule of the port that the request goes to, not the port that was asked for.
    private let rule: Rule

    /// Nil if no request was asked about, or the host is refused.
    private let clearance: Result<RequestClearance, Refusal>?
    private let withholdsCredentials: Bool
    /// Nil unless one that the configuration has was asked about.
    private let caller: Caller?
    private let credentials: CredentialTable
    /// The top-level `limits`, with the rule's own timeouts in place.
    private let limits: Limits

    package init(
        of endpoint: Endpoint, scheme: Scheme, caller: CallerName?, request: RequestSpellings?,
        under configuration: Configuration
    ) {
        asked = endpoint
        self.caller = caller.flatMap { configuration.callers[$0] }
        credentials = configuration.credentials
        admission = configuration.admission(to: endpoint, scheme: scheme, as: caller)
        if let request, case .success(let admitted) = admission {
            clearance = Result { () throws(Refusal) in
                try configuration.clearance(of: request, under: admitted)
            }
        } else {
            clearance = nil
        }
        withholdsCredentials = !configuration.credentials(sentTo: (try? admission.get().endpoint) ?? endpoint)
            .isEmpty
        switch admission {
        case .success(let admitted): rule = admitted.rule
        case .failure: rule = configuration.rules.rule(for: endpoint)
        }
        limits = RuleTimeouts(of: rule)?.applied(to: configuration.limits) ?? configuration.limits
    }

    package var json: JSON {
        func values(of settings: [Setting]) -> JSON { .object(settings.map { ($0.key, rule.json(of: $0)) }) }
        let subject: JSON = ["host": asked.host, "port": Int(asked.port), "rule": rule.place]
        let topLevel = values(of: Setting.allCases.filter { $0.section == nil })
        let sections = JSON.object(Setting.Section.allCases.map { ($0.rawValue, values(of: $0.settings)) })
        let sources = JSON.object(Setting.allCases.map { ($0.rawValue, rule.place(of: $0).json) })
        return subject.adding(topLevel).adding(sections).adding([
            "sources": sources, "verdict": verdict, "entry": decidingPlace,
            "signatures": signatures.compactMap(\.signatureJSON), "caller": caller?.demands,
        ])
    }

    /// Those of the request that was asked about, or else of any request to the host.
    private var signatures: [Credential] {
        let names = clearance.map { (try? $0.get().credentials) ?? [] } ?? rule.credentialNames
        return names.compactMap { credentials[$0] }.filter { $0.signature != nil }
    }

    /// `allowed`, `reported` or the kind of the refusal.
    private var verdict: String {
        do {
            let reports = [try admission.get().report, try clearance?.get().report]
            return reports.contains { $0 != nil } ? "reported" : "allowed"
        } catch {
            return error.name
        }
    }

    /// The entry of `requests` that decides, or `requests` itself if none does.
    private var decidingPlace: SourceLine? {
        switch clearance {
        case .success(let cleared): cleared.entry?.place
        case .failure(.violation(let violation, _)) where violation.kind == .requestDenied: violation.rule
        case .failure, nil: nil
        }
    }

    /// Whether a request is allowed, in a sentence or two.
    package var summary: String {
        // That the host is allowed would only muddle the answer about a request that is not.
        if case .failure? = clearance, let requestSummary { return "at \(asked), \(requestSummary)" }
        let signing = signatures.map { credential in
            credential.signature.map {
                "\(credential.name) signs by \($0.schemeName.rawValue), with \($0.key)"
            }
        }
        let recognition = caller.map { caller in
            "the caller \(caller.name) is known by "
                + Self.lines(of: caller.demands.removing("name")).joined(separator: ", ")
        }
        return ([hostSummary, requestSummary, recognition] + signing).compactMap(\.self).joined(
            separator: "\n")
    }

    private var requestSummary: String? {
        let source = decidingPlace.map { " by \($0)" } ?? ""
        switch clearance {
        case .success(let cleared):
            let carried =
                cleared.credentials.isEmpty ? "no credential" : cleared.credentials.joined(separator: " and ")
            return
                "the request is \(cleared.report == nil ? "allowed" : "passed and reported")\(source), and carries \(carried)"
        case .failure(let refusal):
            return
                "the request is denied (\(refusal.name))\(source): \(refusal.detail)\nfix: \(refusal.fix ?? "")"
        case nil:
            return rule.action == .report && verdict == "reported"
                ? "each use is reported, as `action: deny` would block it" : nil
        }
    }

    private var hostSummary: String {
        switch admission {
        case .failure(let refusal):
            let fix = refusal.fix.map { "\nfix: \($0)" } ?? ""
            return "\(asked) is denied (\(refusal.name)): \(refusal.detail)\(fix)"
        case .success(let admitted):
            let upgrade = "\nthe request is upgraded to TLS, and goes to \(admitted.endpoint)"
            guard admitted.usesTLS else { return "\(asked) is allowed, in cleartext" }
            return "\(asked) is allowed, \(pinState)" + (admitted.destination.scheme == .http ? upgrade : "")
        }
    }

    /// A table whose columns are the setting, its value and where that comes from.
    package var rows: [[String]] { Setting.allCases.flatMap(rows) }

    private var pinState: String {
        guard let pins = rule.pins else { return "without pins" }
        if let expires = pins.expires, pins.hasExpired(at: .now) {
            return "and its pins expired on \(expires) and no longer block"
        }
        if !pins.enforce, withholdsCredentials {
            return "and after a pin mismatch its callers get 503, since no credential is sent past one"
        }
        if !pins.enforce { return "and a pin mismatch is only reported" }
        if rule.mode == .passthrough {
            return "and its pins are checked on a separate connection, which is weaker than interception"
        }
        return "and its pins are enforced"
    }

    private func rows(for setting: Setting) -> [[String]] {
        let pattern = rule.pattern(of: setting).map { " (\($0))" } ?? ""
        let source = rule.place(of: setting).map { "\($0)\(pattern)" } ?? source(ofUnstated: setting)
        let values = lines(for: setting)
        return [["  \(setting)", values.first ?? "none", source]] + values.dropFirst().map { ["", $0] }
    }

    private func source(ofUnstated setting: Setting) -> String {
        switch setting {
        case .handshakeTimeout where rule.place(of: .connectTimeout) != nil: "as \(Setting.connectTimeout)"
        case .connectTimeout, .handshakeTimeout, .responseTimeout, .streamTimeout: "the top-level limits"
        default: "built in"
        }
    }

    private func lines(for setting: Setting) -> [String] {
        switch setting {
        case .pins where rule.pins == nil: []
        case .ports where rule.ports == nil: ["any"]
        case .callers where rule.callers == nil: ["any"]
        case .connectTimeout: [limits.connectTimeout.withUnit]
        case .handshakeTimeout: [limits.handshakeTimeout.withUnit]
        case .responseTimeout: [limits.responseTimeout.withUnit]
        case .streamTimeout: [limits.streamTimeout.withUnit]
        case .requests:
            rule.requests?.entries.map { Self.lines(of: $0.json).joined(separator: ", ") } ?? ["any"]
        default: Self.lines(of: rule.json(of: setting))
        }
    }

    private static func lines(of value: JSON) -> [String] {
        switch value {
        case .null: []
        case .string(let text): [text]
        case .bool, .integer: [value.text]
        case .array(let items): items.flatMap(lines)
        case .object(let fields):
            fields.flatMap { field in lines(of: field.value).map { "\(field.name): \($0)" } }
        }
    }
}
