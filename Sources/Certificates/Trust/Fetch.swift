import PKI
import Support

/// Something that the evaluator needs from the network. Equal fetches can share one answer.
package struct Fetch: Hashable, Sendable {
    package enum Kind: String, Sendable {
        case issuer
        case ocsp
        case crl
    }

    package var kind: Kind
    /// `http:` or `https:`, in printable ASCII. A certificate chose it, so the address guard applies.
    package var url: String
    /// An OCSP request, to POST as `application/ocsp-request`. Without one, GET.
    package var body: [UInt8]?

    package init(kind: Kind, url: String, body: [UInt8]? = nil) {
        self.kind = kind
        self.url = url
        self.body = body
    }

    /// One chain causes no more fetches than this, and so no more rounds.
    package static let limit = issuerLimit + revocationLimit
    /// Issuers have a limit of their own, so that they cannot use up the fetches that would show a revocation.
    static let issuerLimit = 4
    static let revocationLimit = 12

    /// No answer is worth reading beyond this many bytes.
    package var sizeLimit: Int { kind == .crl ? 16 << 20 : 64 << 10 }

    /// Until when an answer may be kept; nil if it is garbage or already stale. Signatures are not checked
    /// here, so nothing is kept for more than an hour. It may parse a large CRL: keep it off the event loops.
    package func freshUntil(_ body: [UInt8], now: Timestamp) -> Timestamp? {
        defer { OpenSSLError.drainQueue() }
        let end: Timestamp? =
            switch kind {
            case .issuer: Self.certificates(in: body).isEmpty ? nil : .distantFuture
            case .ocsp: (try? OCSPResponse(der: body))?.freshUntil(now: now)
            case .crl:
                RevocationList.fetched(body).map(\.period).filter { $0.fault(at: now) == nil }.map(\.end)
                    .min()
            }
        return end.map { min($0, now + .hours(1)) }
    }

    static func certificates(in body: [UInt8]) -> [Certificate] {
        Certificate.all(published: body)
    }

    /// How a failure reads in a finding. A URL's query never reaches a record.
    func failure(_ problem: Problem) -> String {
        "fetching \(url.withoutQuery) failed: \(problem.message.printable)"
    }
}
