import KeySource
import Support

/// What the sidecar puts in `Proxy-Authorization`.
package enum ProxyLogin: Sendable {
    case password([UInt8], user: String)
    case token(FollowedFiles<String>)

    package init(tokenFile: FilePath) throws(Problem) {
        let token = try FollowedFiles([tokenFile]) { contents throws(Problem) in
            let bytes = [UInt8](storedToken: contents.flatMap(\.bytes))
            guard !bytes.isEmpty, bytes.allSatisfy({ (0x21...0x7E).contains($0) }) else {
                throw Problem(
                    "the file does not hold one token", at: SourceLine(file: tokenFile),
                    hint: "name the file of a projected `serviceAccountToken` volume")
            }
            return String(decoding: bytes, as: UTF8.self)
        }
        self = .token(token)
    }

    func fieldValue() throws(Problem) -> String {
        switch self {
        case .password(let password, let user): "Basic " + (Array("\(user):".utf8) + password).base64
        case .token(let file): "Bearer " + (try file.current())
        }
    }
}
