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

    /// No answer is worth reading beyond this many bytes.
    package var sizeLimit: Int { kind == .crl ? RevocationList.fileSizeLimit : 64 << 10 }

    /// Until when an answer may be kept; nil if it is not an answer to keep at all.
    package func freshUntil(_ body: [UInt8], now: Timestamp) -> Timestamp? {
        guard kind == .issuer, (try? Certificate.all(in: body, from: FilePath(url))) != nil else {
            return nil
        }
        return now + .days(1)
    }
}
