import FoundationEssentials
import Policy
import Support

/// What a service account's token says.
package struct ServiceAccountClaims: Sendable {
    private struct Written: Decodable {
        let iss, sub: String
        let aud: Audiences?
        let exp, nbf, iat: Double?
    }

    /// RFC 7519 lets a single audience stand without a list.
    private struct Audiences: Decodable {
        let all: [String]

        init(from decoder: any Decoder) throws {
            all = try (try? [String](from: decoder)) ?? [String(from: decoder)]
        }
    }

    /// How far the API server's clock may be ahead of this machine's. A pod uses a token as soon as it is issued,
    /// but gets the next long before it expires, so there is no such allowance at the other end.
    private static let clockSkew = Duration.minutes(1)

    private let account: ServiceAccount
    private let issuer: String
    private let audiences: [String]
    private let start: Timestamp
    let expiry: Timestamp

    package init(json: [UInt8]) throws(TokenRefusal) {
        guard let written = try? JSONDecoder().decode(Written.self, from: Data(json)),
            let account = ServiceAccount(subject: written.sub)
        else { throw .malformed }
        guard let expiry = written.exp else {
            throw TokenRefusal(
                detail: "of \(account) never expires",
                fix: "use a projected token in place of one from a Secret")
        }
        self.account = account
        self.expiry = Self.time(expiry)
        issuer = written.iss
        audiences = written.aud?.all ?? []
        start = Self.time(max(written.nbf ?? 0, written.iat ?? 0))
    }

    /// The account that the token stands for, if it is from this issuer, for this audience, and valid at this time.
    package func account(from wantedIssuer: String, for audience: String, at time: Timestamp)
        throws(TokenRefusal)
        -> ServiceAccount
    {
        guard issuer.utf8.elementsEqual(wantedIssuer.utf8) else {
            throw TokenRefusal(
                detail: "of \(account) is from the issuer \(issuer.quoted), not \(wantedIssuer.quoted)",
                fix: "if that is this cluster's issuer, set `kubernetes.issuer` to it")
        }
        guard audiences.contains(where: { $0.utf8.elementsEqual(audience.utf8) }) else {
            throw TokenRefusal(
                detail: "of \(account) is not for the audience \(audience.quoted)",
                fix: "set that `audience` in the pod's `serviceAccountToken` volume")
        }
        guard time < expiry else {
            throw TokenRefusal(
                detail: "of \(account) expired at \(expiry)",
                fix: "read the token's file for each connection, as `pingate sidecar` does")
        }
        guard start <= time + Self.clockSkew else {
            throw TokenRefusal(
                detail: "of \(account) is not valid until \(start)",
                fix: "check the clocks of the gateway and the API server")
        }
        return account
    }

    private static func time(_ seconds: Double) -> Timestamp {
        Timestamp(seconds: Int(min(max(seconds, 0), Double(Timestamp.distantFuture.seconds))))
    }
}
