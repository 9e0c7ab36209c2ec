import PKI
import Policy
import Support

/// What a token was issued for. When any of it changes, a new token is needed.
struct TokenBinding: Equatable, Sendable {
    let client: OAuthClient
    let secret: String?
    /// The certificate whose key signs client assertions.
    let signingCertificate: Certificate?
    /// The certificate shown in the handshake, to which the server may bind its tokens.
    let certificate: Certificate?
}

/// The access token of one credential and identity.
final class TokenCache: Sendable {
    /// The tokens that were replaced after a 401, since the API last accepted one.
    private struct Replacements {
        var count = 0
        var notBefore = Timestamp(seconds: 0)
    }

    /// An API may answer 401 whatever the token, so replacements beyond this many are backed off.
    private static let freeReplacements = 2

    let binding: TokenBinding
    /// Which login the token comes from. Nil for the client credentials grant.
    let loginID: String?
    let token = Renewable<AccessToken>()
    private let replacements = Guarded(Replacements())

    init(binding: TokenBinding, loginID: String?) {
        self.binding = binding
        self.loginID = loginID
    }

    /// Returns whether the next request will get another token. Any number of refusals of one token
    /// bring one new token.
    func replace(_ refused: String) -> Bool {
        var isReplacedAlready = false
        let isExpired = token.expire { current in
            isReplacedAlready = current.text != refused
            return !isReplacedAlready && mayReplace()
        }
        return isExpired || isReplacedAlready
    }

    func noteAcceptance() { replacements.withLock { $0 = Replacements() } }

    private func mayReplace() -> Bool {
        replacements.withLock { state in
            guard Timestamp.now >= state.notBefore else { return false }
            state.count += 1
            state.notBefore = .now + .backOff(after: state.count - Self.freeReplacements)
            return true
        }
    }
}
