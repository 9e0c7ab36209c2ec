import Support

/// An OAuth bearer token.
struct AccessToken: Equatable, Sendable {
    let text: String
    let renewAt: Timestamp
    /// A little before the server's expiry, so that no request arrives too late.
    let expires: Timestamp

    var perishable: Perishable<AccessToken> { Perishable(value: self, renewAt: renewAt, expires: expires) }
}

extension AccessToken {
    /// `ofAnyType` is for servers that have a name of their own for a bearer token.
    init(in reply: Reply, ofAnyType: Bool = false) throws(RetryableFailure) {
        guard let text = reply.members["access_token"] else { throw reply.unusable("with no access_token") }
        guard text.utf8.count <= String.secretSizeLimit, text.utf8.allSatisfy({ (0x21..<0x7F).contains($0) })
        else { throw reply.unusable("its access_token cannot go in a header") }
        // Apigee calls the type BearerToken.
        if let type = reply.members["token_type"], !["bearer", "bearertoken"].contains(type.lowercased()) {
            // These two need a proof with each request, so no prefix would make them work.
            let needsProof = ["dpop", "mac"].contains(type.lowercased())
            guard ofAnyType, !needsProof else {
                var failure = reply.unusable(
                    "its token is of the type \(type.quoted), and not a bearer token")
                if !needsProof {
                    failure.problem.hint =
                        "if the API takes it as one, give the credential `prefix: \"Bearer \"`"
                }
                throw failure
            }
        }
        // Without `expires_in`, a token that is a JWT may state its own expiry.
        let claimed = WebToken(text)?.claims.time("exp").map { $0 - reply.asked }
        guard let life = reply.members.seconds("expires_in") ?? claimed, life > .zero else {
            self.init(text: text, renewAt: .distantFuture, expires: .distantFuture)
            return
        }
        let end = reply.asked + life
        let renewAt = end - min(life / 4, .minutes(5))
        let expires = end - min(life / 10, .seconds(10))
        self.init(text: text, renewAt: renewAt, expires: expires)
    }
}
