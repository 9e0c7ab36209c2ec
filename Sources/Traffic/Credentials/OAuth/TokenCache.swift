import Support

/// The access token of one credential and identity.
final class TokenCache: Sendable {
    /// An API may answer 401 whatever the token. After this many new ones in vain, they come ever more slowly.
    private static let freeReplacements = 2

    let standing: AuthorizationServer.Standing
    let loginID: String?
    let token = Renewable<AccessToken>()
    private let replacements = Guarded((count: 0, notBefore: Timestamp(seconds: 0)))

    init(standing: AuthorizationServer.Standing, loginID: String?) {
        self.standing = standing
        self.loginID = loginID
    }

    /// Returns whether the next request will get another token. Any number of refusals of one token
    /// bring one new token.
    func replace(_ refused: String) -> Bool {
        var isReplacedAlready = false
        let isWithdrawn = token.withdraw { current in
            isReplacedAlready = current.text != refused
            return !isReplacedAlready && mayReplace()
        }
        return isWithdrawn || isReplacedAlready
    }

    func noteAcceptance() { replacements.withLock { $0 = (0, Timestamp(seconds: 0)) } }

    private func mayReplace() -> Bool {
        replacements.withLock { state in
            guard Timestamp.now >= state.notBefore else { return false }
            state.count += 1
            state.notBefore = .now + .backOff(after: state.count - Self.freeReplacements)
            return true
        }
    }
}
