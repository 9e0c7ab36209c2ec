import Addresses
import PKI
import Support
import TestSupport
import Testing

@testable import Trust

let bank = "api.bank.test"

extension TrustRequirements {
    init(trusting anchor: Certificate, _ others: Certificate...) {
        self.init(anchors: [CertificatePool([anchor] + others)])
    }

    init(trusting anchor: Certificate, change: (inout TrustRequirements) throws -> Void) rethrows {
        self.init(trusting: anchor)
        try change(&self)
    }

    func judge(_ chain: [Certificate], host: String = bank, at time: Timestamp = .now) throws -> Verdict {
        try judge(Evidence(chain: chain), host: host, at: time)
    }

    func judge(_ evidence: Evidence, host: String = bank, at time: Timestamp = .now) throws -> Verdict {
        evaluate(evidence, for: try HostName(parsing: host), against: self, at: time)
    }

    /// Answers fetches until there is a verdict. A nil answer is a failed fetch.
    func judge(
        _ evidence: Evidence, at time: Timestamp? = nil, answering answer: (Fetch) throws -> [UInt8]?
    ) throws -> (verdict: Verdict, asked: [String]) {
        var evidence = evidence
        var asked = [String]()
        while true {
            let verdict = try judge(evidence, at: time ?? .now)
            guard case .needs(let fetches) = verdict else { return (verdict, asked) }
            try #require(!fetches.isEmpty)
            try #require(asked.count + fetches.count <= Fetch.limit)
            for fetch in fetches {
                asked.append(fetch.url)
                evidence.fetched[fetch] =
                    try answer(fetch).map { .success($0) } ?? .failure(Problem("timed out"))
            }
        }
    }
}

extension Verdict {
    var proof: TrustProof? { if case .trusted(let proof) = self { proof } else { nil } }
    var distrust: Distrust? { if case .refused(let distrust) = self { distrust } else { nil } }
    var finding: Finding? { distrust?.finding }

    /// Nil unless trusted.
    var reported: [ViolationKind]? { proof?.reports.map(\.kind) }
}

func expect(
    _ verdict: Verdict, refusedAs kind: ViolationKind, saying words: String = "",
    sourceLocation: SourceLocation = #_sourceLocation
) {
    #expect(
        verdict.finding?.kind == kind, "\(verdict.finding?.detail ?? "not refused")",
        sourceLocation: sourceLocation)
    let detail = verdict.finding?.detail ?? ""
    #expect(words.isEmpty || detail.contains(words), "\(detail)", sourceLocation: sourceLocation)
}

func expectTrusted(_ verdict: Verdict, sourceLocation: SourceLocation = #_sourceLocation) {
    let why = verdict.finding?.detail ?? verdict.proof?.reports.first?.detail ?? "fetches are needed"
    #expect(verdict.reported == [], "\(why)", sourceLocation: sourceLocation)
}

extension Issued {
    /// Another certificate for a CA's name and key.
    func crossSign(_ other: Issued, validity: ClosedRange<Timestamp> = currentValidity) throws -> Certificate
    {
        let name = String(other.certificate.subject.dropFirst("CN=".count))
        return try CertificateDraft(
            commonName: name, role: .authority(pathLength: nil), key: other.key.publicKey, validity: validity
        ).signed(by: identity)
    }

    static var pastValidity: ClosedRange<Timestamp> { (.now - .days(9))...(.now - .days(2)) }
}
