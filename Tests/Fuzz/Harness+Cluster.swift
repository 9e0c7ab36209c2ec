import Cluster
import Policy
import Support

extension Harness {
    private static let claims =
        #"{"iss":"i","sub":"system:serviceaccount:a:b","aud":["pingate"],"iat":1,"nbf":1.5,"exp":1e10}"#

    /// The generator of P-256, so that the harness needs no key of its own making.
    private static let keySet = """
        {"keys":[{"kty":"EC","kid":"k","use":"sig","alg":"ES256","crv":"P-256",\
        "x":"axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY","y":"T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU"},\
        {"kty":"RSA","n":"\([UInt8](repeating: 0xFF, count: 256).base64URL)","e":"AQAB"}]}
        """
    private static let keys = try? ClusterKeys(webKeySet: keySet.latin1)

    private static func token(header: String, signatureSize: Int) -> [UInt8] {
        let parts = [header.latin1, claims.latin1, [UInt8](repeating: 1, count: signatureSize)]
        return parts.map(\.base64URL).joined(separator: ".").latin1
    }

    /// No input has a good signature, so each is also read as a header, as the claims behind one, and as a key set.
    static let tokens = Harness(
        name: "tokens",
        seeds: [
            token(header: #"{"alg":"ES256","kid":"k"}"#, signatureSize: 64),
            token(header: #"{"alg":"RS256"}"#, signatureSize: 256), #"{"alg":"ES256","kid":"k"}"#.latin1,
            claims.latin1, keySet.latin1,
        ]
    ) { input in
        let bytes = Array(input)
        let tokens = [bytes, "\(bytes.base64URL).e30.AQ".latin1].compactMap { try? ServiceAccountToken($0) }
        guard let keys else { preconditionFailure("the harness's key set is stale") }
        for token in tokens { precondition((try? token.claims(signedByOneOf: keys)) == nil) }
        let account = try? ServiceAccountClaims(json: bytes).account(
            from: "i", for: "pingate", at: Timestamp(seconds: 100))
        if let account {
            precondition(
                account.name != nil && account == (try? ServiceAccount(parsing: account.description)))
        }
        return !tokens.isEmpty || account != nil || (try? ClusterKeys(webKeySet: bytes)) != nil
    }
}
