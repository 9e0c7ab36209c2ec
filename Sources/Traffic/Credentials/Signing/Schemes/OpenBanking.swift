import HTTP
import Policy
import Support

/// UK Open Banking's message signature: a JWS of the body, sent without its payload.
extension OpenBankingSettings: SigningScheme {
    /// The key agent gets the whole body, and takes no more than this.
    static let bodyLimit = 8 << 20
    /// A message of up to this size fits in a request to any key agent.
    private static let usualMessageLimit = 256 << 10

    func needsBody(of head: RequestHead) -> Bool { true }

    func sign(_ request: inout SignableRequest, with key: SigningKey) throws(SigningFailure) {
        let json = protectedHeader(keyID: key.id, at: request.now).text.utf8
        let encodedHeader = json.base64URL
        let opening = Array("\(encodedHeader).".utf8)
        let input = opening + (encodesBody ? Array(request.body.base64URL.utf8) : request.body)
        request.note("protected header", Array(json))
        request.note("signing input", input)
        // An agent that has not been told of this scheme would hang up on a large message, under everyone's
        // handshakes. It only refuses a small one.
        if input.count > Self.usualMessageLimit { _ = try key.sign(opening) }
        request.set(header, to: "\(encodedHeader)..\(try key.sign(input).base64URL)".utf8, isSecret: true)
    }

    private func protectedHeader(keyID: String, at now: Timestamp) -> JSON {
        // The time must be in the past, also for a bank that counts whole seconds.
        let claims: JSON = [
            "http://openbanking.org.uk/iat": now.seconds - 1, "http://openbanking.org.uk/iss": issuer,
            "http://openbanking.org.uk/tan": trustAnchor,
        ]
        let critical = encodesBody ? claims : (["b64": false] as JSON).adding(claims)
        let usual: JSON = ["alg": "PS256", "kid": keyID]
        return usual.adding(critical).adding(["crit": critical.members.map(\.name)])
    }
}
