import Support

extension RuleTable {
    /// The errors of rules that give an identity or a credential to traffic that the gateway cannot add it to.
    /// Such settings can meet through inheritance, so the merged rules are what is checked.
    var conflicts: [Problem] {
        let hasRelays = statements.contains {
            $0.value[RuleKeys.mode] == .passthrough || [.protocol, .alpn].contains($0.value.setting)
        }
        guard hasRelays else { return [] }
        let regions = Self.regions(
            affecting: [.mode, .protocol, .alpn, .identity, .credential, .headers, .requests], in: [self])
        return regions.compactMap { rule(for: $0).conflict }.distinct
    }
}

extension RuleTable {
    /// The errors of rules whose highest TLS version is below their lowest, which may be inherited.
    var emptyVersionRanges: [Problem] {
        guard statements.contains(where: { $0.value.setting == .maxTLS }) else { return [] }
        let rules = Self.regions(affecting: [.minTLS, .maxTLS], in: [self]).map { rule(for: $0) }
        return rules.compactMap(\.emptyVersionRange).distinct
    }

    /// The errors of rules that require a post-quantum key exchange where the gateway cannot make one.
    var postQuantumConflicts: [Problem] {
        guard statements.contains(where: { $0.value[RuleKeys.postQuantum] == true }) else { return [] }
        let rules = Self.regions(affecting: [.postQuantum, .mode, .maxTLS], in: [self]).map { rule(for: $0) }
        return rules.compactMap(\.postQuantumConflict).distinct
    }
}

extension Rule {
    fileprivate var emptyVersionRange: Problem? {
        let lowest = self[RuleKeys.minTLS]
        let highest = self[RuleKeys.maxTLS]
        guard highest < lowest else { return nil }
        let source = place(of: .minTLS).map { "that \($0) sets" } ?? "that is built in"
        return Problem(
            "`transport.max_tls` is \(highest), below the `transport.min_tls` of \(lowest) \(source)",
            at: place(of: .maxTLS),
            hint: "raise it, or \(SettingAdvice.loosening("transport.min_tls: \"\(highest)\""))")
    }

    fileprivate var postQuantumConflict: Problem? {
        guard self[RuleKeys.postQuantum], let source = place(of: .postQuantum) else { return nil }
        let requirement = "the `\(Setting.postQuantum)` that \(source) sets"
        let exception = "or set `\(Setting.postQuantum): false` for these hosts"
        if mode == .passthrough {
            return Problem(
                "in a passthrough connection the caller makes the key exchange, so \(requirement) cannot be enforced",
                at: place(of: .mode), hint: "use `mode: intercept`, \(exception)")
        }
        guard self[RuleKeys.maxTLS] < .tls13 else { return nil }
        return Problem(
            "`transport.max_tls` is \(self[RuleKeys.maxTLS]), and \(requirement) needs TLS 1.3",
            at: place(of: .maxTLS), hint: "remove it, \(exception)")
    }

    fileprivate var conflict: Problem? {
        func conflict(_ carried: Setting, with cause: Setting, in traffic: String, fix: String) -> Problem? {
            guard let source = place(of: carried) else { return nil }
            return Problem(
                "\(traffic) cannot carry the \(carried) that \(source) gives it", at: place(of: cause),
                hint:
                    "use `\(fix)`, or set `\(carried): \(carried == .requests ? "any" : "none")` for these hosts"
            )
        }
        let needsHTTP = settingThatNeedsHTTP
        if mode == .passthrough, let carried = self[RuleKeys.identity] == .anonymous ? needsHTTP : .identity {
            return conflict(carried, with: .mode, in: "a passthrough connection", fix: "mode: intercept")
        }
        if payload != .bytes, !self[RuleKeys.alpn].isEmpty {
            return Problem(
                "`alpn` does not apply to `protocol: \(payload)`", at: place(of: .alpn),
                hint: "set `protocol: bytes`, or `alpn: []` for these hosts")
        }
        if payload != .http, let needsHTTP {
            return conflict(needsHTTP, with: .protocol, in: "a relay of bytes", fix: "protocol: http")
        }
        return nil
    }

    private var settingThatNeedsHTTP: Setting? {
        if requests != nil { return .requests }
        if !credentialNames.isEmpty { return .credential }
        return headers.isEmpty ? nil : .headers
    }
}
