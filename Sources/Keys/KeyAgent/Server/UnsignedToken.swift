import Support

/// What a JSON Web Signature signs: a header in Base64, a dot, and a payload.
struct UnsignedToken {
    private static let longestAssertionLife = Duration.hours(1)
    private static let assertionSizeLimit = 8192
    private static let headerSizeLimit = 4096
    private static let assertionHeaderNames: Set = ["alg", "typ", "kid", "x5t#S256"]
    private static let assertionClaimNames: Set = ["iss", "sub", "aud", "exp", "nbf", "iat", "jti"]

    private let header: [UInt8]
    private let payload: ArraySlice<UInt8>

    init?(_ message: [UInt8]) {
        guard let dot = message.prefix(Self.headerSizeLimit).firstIndex(of: UInt8(ascii: ".")),
            let header = [UInt8](base64URL: message[..<dot])
        else { return nil }
        self.header = header
        payload = message[(dot + 1)...]
    }

    /// RFC 7523, section 3: a short-lived token in which a client vouches for itself. Other claims are
    /// refused, because some banks take payment orders as signed tokens.
    func isClientAssertion(at now: Timestamp) -> Bool {
        assertion(allowing: Self.assertionClaimNames, at: now).map { $0.iss == $0.sub } ?? false
    }

    /// The same, in which the client speaks for one subject, and may name a scope.
    func isBearerGrant(from issuer: String, for subject: String, at now: Timestamp) -> Bool {
        let claims = assertion(allowing: Self.assertionClaimNames.union(["scope"]), at: now)
        return claims?.iss == issuer && claims?.sub == subject
    }

    /// UK Open Banking's JWS over a request's body.
    func isOpenBankingSignature(from issuer: String, issuedBy latest: Timestamp) -> Bool {
        guard let members = TokenClaims.decode(header, as: OpenBankingHeader.self), members.alg == "PS256",
            members.issuer == issuer, members.issuedAt <= latest.seconds,
            members.crit.contains(OpenBankingHeader.CodingKeys.issuer.rawValue),
            let body = members.b64 == false ? Array(payload) : [UInt8](base64URL: payload)
        else { return false }
        return !TokenClaims.couldBe(body)
    }

    private func assertion(allowing claimNames: Set<String>, at now: Timestamp) -> AssertionClaims? {
        guard payload.count <= Self.assertionSizeLimit, let json = [UInt8](base64URL: payload),
            let algorithm = TokenClaims.decode(header, as: AssertionHeader.self)?.alg, algorithm != "none",
            TokenClaims.memberNames(in: header)?.isSubset(of: Self.assertionHeaderNames) == true,
            let names = TokenClaims.memberNames(in: json), names.contains("aud"),
            names.isSubset(of: claimNames),
            let claims = TokenClaims.decode(json, as: AssertionClaims.self),
            (now.seconds...(now + Self.longestAssertionLife).seconds).contains(claims.exp)
        else { return nil }
        return claims
    }
}

private struct AssertionHeader: Decodable {
    let alg: String
}

private struct AssertionClaims: Decodable {
    let iss: String
    let sub: String
    let exp: Int
}

private struct OpenBankingHeader: Decodable {
    enum CodingKeys: String, CodingKey {
        case alg, crit, b64
        case issuedAt = "http://openbanking.org.uk/iat"
        case issuer = "http://openbanking.org.uk/iss"
    }

    let alg: String
    let crit: [String]
    let b64: Bool?
    let issuedAt: Int
    let issuer: String
}
