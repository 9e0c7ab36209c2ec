import PKI
import Support

/// The user name and password that a caller gave. Only the password's digest is kept.
struct CallerLogin {
    let user: String
    private let digest: [UInt8]

    init(user: some Collection<UInt8>, password: some Collection<UInt8>) {
        self.user = String(decoding: user, as: UTF8.self)
        digest = Array(password).sha256
    }

    /// From Proxy-Authorization. Nil for any scheme but Basic.
    init?(authorization: ArraySlice<UInt8>) {
        let words = String(decoding: authorization, as: UTF8.self).split(separator: " ")
        guard words.count == 2, words[0].lowercased() == "basic", let pair = [UInt8](base64: words[1]),
            let colon = pair.firstIndex(of: UInt8(ascii: ":"))
        else { return nil }
        self.init(user: pair[..<colon], password: pair[colon...].dropFirst())
    }

    /// Compares in constant time. An empty password lets nobody in.
    func matches(_ password: [UInt8]) -> Bool {
        zip(digest, password.sha256).reduce(0) { $0 | ($1.0 ^ $1.1) } == 0 && !password.isEmpty
    }
}
