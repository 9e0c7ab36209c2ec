import Addresses
import PKI
import Policy
import Support
import Trust

/// The valid path of a served chain, pins aside, if need be under one anchor more than the rule has.
package struct UnpinnedPath: Sendable {
    /// From the leaf to the anchor.
    package let certificates: [Certificate]
    /// Nil if the rule's own anchors will do.
    package let newAnchor: Certificate?

    /// Throws whatever is wrong with the chain besides its pins and its anchor.
    package init(of chain: [Certificate], for host: HostName, under rule: Rule, at now: Timestamp)
        throws(Finding)
    {
        var trust = rule.offlineTrust
        trust.pins = nil
        let evidence = Evidence(chain: chain.distinct)
        var verdict = evaluateOffline(evidence, for: host, against: trust, at: now)
        if case .failure(let distrust) = verdict, distrust.finding.kind == .untrustedRoot,
            let top = distrust.path.last
        {
            newAnchor = top
            trust.anchors.append(CertificatePool([top]))
            verdict = evaluateOffline(evidence, for: host, against: trust, at: now)
        } else {
            newAnchor = nil
        }
        switch verdict {
        case .success(let accepted): certificates = accepted.path
        case .failure(let distrust): throw distrust.finding
        }
    }
}

extension Rule {
    /// What can be asked of stored certificates. The rule's CRL files count, but a staple, a timestamp from the
    /// handshake and anything fetched are not kept.
    var offlineTrust: TrustRequirements {
        var trust = trust
        if trust.revocation != .off { trust.revocation = .stapled }
        trust.transparency = nil
        trust.fetchesIntermediates = false
        return trust
    }
}

extension Certificate {
    /// A name that no other certificate gets, so that saving one never replaces a file that a rule trusts.
    package func fileName(for host: HostName) -> String {
        let role = isSelfIssued ? "root" : (isAuthority ? "ca" : "leaf")
        return
            "\(host.text.replacing(":", with: "_").prefix(200))-\(role)-\(Array(der.sha256.prefix(6)).hex).pem"
    }

    /// For a comment beside its pin.
    var remark: String { "\(subject.prefix(200)), until \(notAfter.day)" }
}
