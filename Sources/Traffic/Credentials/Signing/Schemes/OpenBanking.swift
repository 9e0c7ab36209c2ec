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
        // The key agent would refuse it too, but the fault is the request's and not the key's.
        guard !TokenClaims.couldBe(request.body) else {
            throw .badRequest(
                Problem(
                    "its body could be read as JSON with `iss` and `aud`, so its signature could pass for a client assertion",
                    hint: "send valid JSON, without one of those two members at the top level"))
        }
        let json = protectedHeader(keyID: key.id, at: request.now).text.utf8
        let encodedHeader = json.base64URL
        let opening = Array("\(encodedHeader).".utf8)
        let input = opening + (encodesBody ? Array(request.body.base64URL.utf8) : request.body)
        request.note("protected header", Array(json))
        request.note("signing input", input)
        // An agent that has not been told of this scheme closes the connection on a large message, and every
        // handshake shares that connection. So a small one goes first, which such an agent merely refuses.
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
