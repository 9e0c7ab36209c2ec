import Support

/// An OpenID Connect ID token, which says who logged in. Its signature is not checked, since it comes
/// straight from the token endpoint over a verified connection (OpenID Connect Core, section 3.1.3.7).
struct IDToken {
    private static let clockSkew = Duration.minutes(2)

    let subject: String

    init(_ text: String?, from issuer: String, for client: String, nonce: String?, at now: Timestamp = .now)
        throws(RetryableFailure)
    {
        func fault(_ what: String, hint: String = "check `issuer` and `client_id`") -> RetryableFailure {
            RetryableFailure("the ID token \(what)", hint: hint)
        }
        guard let text else {
            throw fault("is missing", hint: "remove the scope openid if the server lacks it")
        }
        guard let token = WebToken(text), let subject = token.claims["sub"],
            let expiry = token.claims.time("exp"),
            let issued = token.claims.time("iat")
        else { throw fault("is malformed") }
        let claims = token.claims
        guard (token.header["alg"] ?? "none").lowercased() != "none" else { throw fault("is not signed") }
        guard claims["iss"] == issuer else {
            throw fault("is from \((claims["iss"] ?? "").quoted), and not from \(issuer)")
        }
        let audience = claims.texts("aud")
        // A token for several audiences must name this client as its authorized party.
        let isAuthorizedParty = if let party = claims["azp"] { party == client } else { audience.count == 1 }
        guard audience.contains(client), isAuthorizedParty else {
            throw fault("is for another client")
        }
        guard now < expiry + Self.clockSkew, issued < now + Self.clockSkew else {
            throw fault("is valid from \(issued) to \(expiry)", hint: "check this machine's clock")
        }
        guard nonce == nil || claims["nonce"] == nonce else {
            throw fault("has the wrong nonce, so it is not from this login", hint: "try again")
        }
        self.subject = subject
    }
}
