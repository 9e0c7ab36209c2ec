import HTTP
import Policy
import Support

/// What an authorization server answered.
struct Reply {
    /// The values of `error` that the gateway acts on (RFC 6749, 5.2, and RFC 8628, 3.5).
    enum ErrorCode: String {
        case invalidClient = "invalid_client"
        case invalidGrant = "invalid_grant"
        case authorizationPending = "authorization_pending"
        case slowDown = "slow_down"
        case other
    }

    static let sizeLimit = 256 << 10

    let url: OAuthURL
    let status: Int
    let members: Members
    /// When the request was sent. Lifetimes count from then.
    let asked: Timestamp
    let retryAfter: Duration?
    private let body: [UInt8]
    private let secrets: [String]

    /// `secrets` are those in the request, which an error may repeat.
    init(
        from url: OAuthURL, status: Int, body: [UInt8], retryAfter: String? = nil, asked: Timestamp,
        secrets: [String] = []
    ) {
        self.url = url
        self.status = status
        self.body = body
        self.asked = asked
        self.secrets = secrets
        members =
            Members(json: body)
            ?? Members(form: [FormField](formEncoded: String(decoding: body, as: UTF8.self).trimmed))
        self.retryAfter = retryAfter.flatMap { Duration(retryAfter: $0, at: asked) }
    }

    /// Nil if the body names no error.
    var error: ErrorCode? { members["error"].map { ErrorCode(rawValue: $0) ?? .other } }

    /// The status is not enough, since some servers send an error with 200.
    var isSuccess: Bool { (200..<300).contains(status) && error == nil }

    func requireSuccess(hint: String? = nil) throws(RetryableFailure) {
        guard !isSuccess else { return }
        let usual =
            switch (error, status) {
            case (.invalidClient?, _), (nil, 401):
                "check `client_id`, `client_auth`, and the secret or identity that the server has on record"
            case (_, 300..<400): "no redirect is followed; name the final address"
            case (_, 429), (_, 500...): "the gateway tries again by itself"
            default: "compare the credential's settings with what the server expects"
            }
        throw RetryableFailure(
            Problem("\(name) answered \(status)\(explanation)", hint: hint ?? usual), retryAfter: retryAfter)
    }

    /// A success that cannot be used. Its body may hold a token, so it is never quoted.
    func unusable(_ fault: String) -> RetryableFailure {
        RetryableFailure(
            "\(name) answered \(status), but \(fault)", hint: "check that this is the right address")
    }

    private var name: String { url.withoutQuery }

    /// What the server said, as one short line after a colon, with the request's secrets masked. A body that
    /// states no error is quoted instead, unless it may hold a token.
    private var explanation: String {
        let stated = ["error", "error_description"].compactMap { members[$0] }.joined(separator: ": ")
        let holdsToken = String(decoding: body, as: UTF8.self).contains("_token")
        let said = stated.isEmpty && !holdsToken ? body : Array(stated.utf8)
        let masked = String(decoding: Redactor(hiding: secrets).masking(said).prefix(2048), as: UTF8.self)
        let line = masked.split(whereSeparator: \.isWhitespace).joined(separator: " ")
        return line.isEmpty ? "" : ": " + String(line.unicodeScalars.prefix(300)).printable
    }
}
