import Support
import Trust

extension Rule {
    /// This rule without whatever `other` takes away. Nothing that `other` grants or replaces is adopted.
    func restricted(by other: Rule) -> Rule {
        var restricted = self
        for value in narrowerAccess(in: other) + narrowerTransport(in: other) + narrowerTrust(in: other) {
            restricted.override(with: value, statedBy: other.statement(of: value.setting))
        }
        return restricted
    }

    private func narrowerAccess(in other: Rule) -> [SettingValue] {
        var values: [SettingValue] = []
        // A pattern's denial covers more than that of `defaults`: it stops the gateway's own fetches too.
        if other.action == .deny, action == .allow || !actionIsFromPattern { values.append(.action(.deny)) }
        if let listed = other.ports, ports?.isSubset(of: listed) != true {
            values.append(.ports(listed.intersection(ports ?? listed)))
        }
        if let listed = other.callers, callers?.isSubset(of: listed) != true {
            values.append(.callers(listed.intersection(callers ?? listed)))
        }
        if credential != nil, other.credential == nil { values.append(.credential(nil)) }
        let kept = identities.keepingOnlyCallers(servedBy: other.identities)
        if kept != identities { values.append(.identity(kept)) }
        let reachable = privateAddresses.intersection(other.privateAddresses)
        if reachable != privateAddresses { values.append(.privateAddresses(reachable)) }
        return values
    }

    private func narrowerTransport(in other: Rule) -> [SettingValue] {
        var values: [SettingValue] = []
        let wanted = other.transport
        if wanted.minimumVersion > transport.minimumVersion { values.append(.minTLS(wanted.minimumVersion)) }
        if wanted.requiresForwardSecrecy, !transport.requiresForwardSecrecy {
            values.append(.flag(.forwardSecrecy, true))
        }
        if transport.allowsCleartext, !wanted.allowsCleartext { values.append(.flag(.cleartext, false)) }
        if transport.allowsRenegotiation, !wanted.allowsRenegotiation {
            values.append(.flag(.renegotiation, false))
        }
        return values
    }

    private func narrowerTrust(in other: Rule) -> [SettingValue] {
        var values: [SettingValue] = []
        let wanted = other.requirements
        if let narrower = other.pins, narrower.admitsLess(than: pins) { values.append(.pins(narrower)) }
        if other.anchors.count < anchors.count, other.anchors.allSatisfy(anchors.contains) {
            values.append(.anchors(other.anchors))
        }
        if RevocationMode.allCases.prefix(while: { $0 != wanted.revocation }).contains(
            requirements.revocation)
        {
            values.append(.revocation(wanted.revocation))
        }
        let lists = (revocationFiles + other.revocationFiles).distinct
        if lists != revocationFiles { values.append(.crls(lists)) }
        if wanted.isStrict, !requirements.isStrict { values.append(.flag(.strict, true)) }
        if wanted.limitsLifetime, !requirements.limitsLifetime { values.append(.flag(.lifetimeLimits, true)) }
        if requirements.allowsWeakCertificates, !wanted.allowsWeakCertificates {
            values.append(.flag(.weakCertificates, false))
        }
        return values
    }

    private var revocationFiles: [Loaded<[RevocationList]>] {
        if case .crls(let files)? = statement(of: .crls)?.value { files } else { [] }
    }
}

extension PinSet {
    /// Whether these pins block, and pass no chain that `old` would have blocked.
    fileprivate func admitsLess(than old: PinSet?) -> Bool {
        guard enforce, self != old, !hasExpired(at: .now) else { return false }
        guard let old, old.enforce, !old.hasExpired(at: .now) else { return true }
        let lastsAsLong = (expires?.start ?? .distantFuture) >= (old.expires?.start ?? .distantFuture)
        return lastsAsLong
            && old.positions.allSatisfy { !self[$0].isEmpty && self[$0].allSatisfy(old[$0].contains) }
    }
}

extension IdentityChoice {
    /// The same identities, but only for the callers to which `other` gives one.
    fileprivate func keepingOnlyCallers(servedBy other: IdentityChoice) -> IdentityChoice {
        switch (self, other) {
        case (.anonymous, _), (_, .anonymous): .anonymous
        case (_, .always): self
        case (.always(let name), .byCaller(let served)): .byCaller(served.mapValues { _ in name })
        case (.byCaller(let names), .byCaller(let served)): .byCaller(names.filter { served[$0.key] != nil })
        }
    }
}

extension PrivateAddresses {
    fileprivate func intersection(_ other: PrivateAddresses) -> PrivateAddresses {
        switch (self, other) {
        case (.refused, _), (_, .refused): .refused
        case (_, .allowed): self
        case (.allowed, _): other
        case (.within(let ours), .within(let theirs)): .within(ours.overlap(with: theirs))
        }
    }
}
