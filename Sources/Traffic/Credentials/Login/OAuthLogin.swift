import FoundationEssentials
import PKI
import Policy
import Support

/// What `pingate login` leaves in the keychain. Times are milliseconds since 1970.
struct OAuthLogin: Codable, Sendable {
    /// A lease on the refresh token. Only its holder may use the token, which some servers accept only once.
    struct Claim: Codable, Sendable {
        let holder: String
        /// When the holder last showed that it is alive.
        var confirmed: Int64
    }

    private struct StoredToken: Codable, Sendable {
        /// The SHA-256 of the client certificate that it was fetched with, or empty.
        let certificate: String
        let text: String
        let renewAt: Int64
        let expires: Int64
    }

    private struct Versioned: Decodable { let version: Int }

    private static let currentVersion = 1
    private static let tokenLimit = 8

    private var version = currentVersion
    /// Tells this login from an earlier or later one for the same credential.
    private(set) var id = String.unguessable()
    private let clientID: String
    private let server: String
    private let began: Int64
    var refreshToken: String?
    private var accessTokens: [StoredToken] = []
    var claim: Claim?

    init(of client: OAuthClient, refreshToken: String?) {
        clientID = client.id
        server = client.serverName
        began = Timestamp.now.milliseconds
        self.refreshToken = refreshToken
    }

    init(stored bytes: [UInt8]) throws(Problem) {
        let json = Data(bytes)
        if let found = try? JSONDecoder().decode(Versioned.self, from: json),
            found.version > Self.currentVersion
        {
            throw Problem("a newer pingate stored the login", hint: "upgrade this one")
        }
        guard let login = try? JSONDecoder().decode(OAuthLogin.self, from: json), login.hasPossibleTimes
        else {
            throw Problem(
                "the stored login cannot be read",
                hint: "`pingate keychain delete pingate.login/NAME` removes it; then log in again")
        }
        self = login
    }

    /// Times beyond this range could overflow in arithmetic.
    private var hasPossibleTimes: Bool {
        let range = 0...Timestamp.distantFuture.milliseconds
        return range.contains(began) && range.contains(claim?.confirmed ?? 0)
    }

    func stored() throws(Problem) -> [UInt8] {
        do { return Array(try JSONEncoder().encode(self)) } catch {
            throw Problem("the login cannot be stored")
        }
    }

    /// A refresh token must never go to another server, whatever the configuration has become.
    func isFor(_ client: OAuthClient) -> Bool { clientID == client.id && server == client.serverName }

    /// When the login reaches its maximum age. Nil if the client sets none.
    func end(under client: OAuthClient) -> Timestamp? {
        client.maximumLoginAge.map { Timestamp(milliseconds: began) + $0 }
    }

    var accessTokenTexts: [String] { accessTokens.map(\.text) }

    func accessToken(for certificate: Certificate?) -> AccessToken? {
        accessTokens.first { $0.certificate == Self.name(of: certificate) }.map {
            AccessToken(
                text: $0.text, renewAt: Timestamp(milliseconds: $0.renewAt),
                expires: Timestamp(milliseconds: $0.expires))
        }
    }

    mutating func keep(_ token: AccessToken, for certificate: Certificate?) {
        let new = StoredToken(
            certificate: Self.name(of: certificate), text: token.text, renewAt: token.renewAt.milliseconds,
            expires: token.expires.milliseconds)
        let others = accessTokens.filter { $0.certificate != new.certificate }
        accessTokens = (others + [new]).suffix(Self.tokenLimit)
    }

    private static func name(of certificate: Certificate?) -> String { certificate?.der.sha256.hex ?? "" }
}

extension OAuthClient {
    fileprivate var serverName: String {
        switch server {
        case .stated(let endpoints, _): endpoints.token.description
        case .discovered(let issuer, _): issuer.description
        }
    }
}

extension Problem {
    static func needsLogin(_ message: String, to name: String) -> Problem {
        Problem(message, hint: "run `pingate login \(name)`")
    }
}
