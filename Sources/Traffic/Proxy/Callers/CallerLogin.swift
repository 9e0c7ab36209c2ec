import Cluster
import PKI
import Support

/// What a caller gave to say who it is: a user name and a password, a token, or a password that may be either.
struct CallerLogin {
    struct Token {
        let text: [UInt8]
        /// A tunnel may outlast the token that opened it, as it may a certificate, so this is the time that counts.
        let presented = Timestamp.now
    }

    /// Nil for a bearer token.
    let user: String?
    let token: Token?
    /// Only the digest of a password is kept.
    private let digest: [UInt8]

    init(user: some Collection<UInt8>, password: some Collection<UInt8>) {
        self.user = String(decoding: user, as: UTF8.self)
        token = ServiceAccountToken.resembles(password) ? Token(text: Array(password)) : nil
        digest = Array(password).sha256
    }

    private init(bearer text: Substring) {
        user = nil
        token = Token(text: Array(text.utf8))
        digest = []
    }

    /// From Proxy-Authorization. Nil for any scheme but Basic and Bearer.
    init?(authorization: ArraySlice<UInt8>) {
        let words = String(decoding: authorization, as: UTF8.self).split(separator: " ")
        if words.first?.lowercased() == "bearer" {
            self.init(bearer: words.count == 2 ? words[1] : "")
            return
        }
        guard words.count == 2, words[0].lowercased() == "basic", let pair = [UInt8](base64: words[1]),
            let colon = pair.firstIndex(of: UInt8(ascii: ":"))
        else { return nil }
        self.init(user: pair[..<colon], password: pair[colon...].dropFirst())
    }

    /// Compares in constant time. An empty password lets nobody in.
    func matches(_ password: [UInt8]) -> Bool {
        zip(digest, password.sha256).reduce(0) { $0 | ($1.0 ^ $1.1) } == 0 && !password.isEmpty
            && !digest.isEmpty
    }
}
