import HTTP
import Policy
import Support

/// What an authorization server answered.
struct Reply {
    static let sizeLimit = 256 << 10

    let url: OAuthURL
    let status: Int
    let members: Members
    /// When the request left, from which lifetimes count.
    let asked: Timestamp
    let retryAfter: Duration?
    private let body: [UInt8]
    private let secrets: [String]

    /// `secrets` are those in the request, which an error may repeat.
    init(
        from url: OAuthURL, status: Int, body: [UInt8], retryAfter: String? = nil, asked: Timestamp,
        secrets: [String] = []
    ) {
        (self.url, self.status, self.body, self.asked, self.secrets) = (url, status, body, asked, secrets)
        members =
            Members(json: body)
            ?? Members(form: [FormField](formEncoded: String(decoding: body, as: UTF8.self).trimmed))
        self.retryAfter = retryAfter.flatMap { Duration(retryAfter: $0, at: asked) }
    }

    /// Some servers send an error with status 200.
    var isSuccess: Bool { (200..<300).contains(status) && members["error"] == nil }

    func requireSuccess(hint: String? = nil) throws(RetryableFailure) {
        guard !isSuccess else { return }
        let usual =
            switch (members["error"], status) {
            case ("invalid_client"?, _), (nil, 401):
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

    private var explanation: String {
        let stated = [members["error"], members["error_description"]].compactMap(\.self).joined(
            separator: ": ")
        let holdsToken = String(decoding: body, as: UTF8.self).contains("_token")
        let said = stated.isEmpty && !holdsToken ? body : Array(stated.utf8)
        let masked = String(decoding: Redactor(hiding: secrets).masking(said).prefix(2048), as: UTF8.self)
        let line = masked.split(whereSeparator: \.isWhitespace).joined(separator: " ")
        return line.isEmpty ? "" : ": " + String(line.unicodeScalars.prefix(300)).printable
    }
}
