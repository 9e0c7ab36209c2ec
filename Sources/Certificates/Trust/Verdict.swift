import PKI
import Support

package enum Verdict: Sendable {
    case trusted(TrustProof)
    case refused(Distrust)
    /// There is no verdict yet. Make these fetches, add their results to the evidence, and evaluate again.
    case needs([Fetch])
}

/// One thing that is wrong, with its values and its remedy.
package struct Finding: Error, Hashable, Sendable {
    package var kind: ViolationKind
    /// One sentence, safe to print.
    package var detail: String
    package var fix: String
    /// The certificate that is at fault, if one is.
    package var certificate: Certificate?
    package var expectedPins: [Pin]?
    package var seenPins: [Pin]?
    /// Whether nothing can lift it, as with a revocation that is no mere hold.
    package internal(set) var isForGood = false

    package init(
        kind: ViolationKind, detail: String, fix: String, certificate: Certificate? = nil,
        expectedPins: [Pin]? = nil, seenPins: [Pin]? = nil
    ) {
        self.kind = kind
        self.detail = detail
        self.fix = fix
        self.certificate = certificate
        self.expectedPins = expectedPins
        self.seenPins = seenPins
    }
}

/// Why a chain was refused.
package struct Distrust: Error, Sendable {
    /// The most useful of the causes found.
    package var finding: Finding
    /// The path that came nearest to passing, leaf first. It need not reach an anchor.
    package var path: [Certificate]

    package init(finding: Finding, path: [Certificate] = []) {
        self.finding = finding
        self.path = path
    }
}

/// The grounds on which a chain passed.
package struct Acceptance: Sendable {
    /// From the leaf to the anchor.
    package let path: [Certificate]
    /// The valid paths found, `path` first. The search ends at the first that meets every requirement.
    package let paths: [[Certificate]]
    /// What is wrong but does not block.
    package let reports: [Finding]
    package let matchedPins: [Pin]
    /// The earliest moment at which a certificate or the pins expire, or a revocation status is due again.
    package let holdsUntil: Timestamp
}
