import Addresses
import HTTP
import KeySource
import PKI
import Policy
import Support

/// Decides who may see more than the health checks.
struct Gate {
    private let isLoopback: Bool
    private let settings: MonitoringSettings.Console

    init(listening address: SocketAddress?, settings: MonitoringSettings.Console) {
        isLoopback = address?.ip.isLoopback ?? false
        self.settings = settings
    }

    /// `token` gives the right one, or nil if the keychain does not.
    func refusal(of head: RequestHead, token: () async -> ConsoleToken?) async -> LocalResponse? {
        guard head.form == .origin, isOwn(String(decoding: head.host ?? [], as: UTF8.self)) else {
            return forbidden("This is not one of the console's names. Add it to `monitoring.console.hosts`.")
        }
        guard settings.token != nil else {
            return isLoopback
                ? nil : forbidden("Beyond loopback this needs a token. Set `monitoring.console.token`.")
        }
        if let offered = Self.offeredToken(in: head.fields.value(named: "Authorization") ?? "") {
            guard let wanted = await token() else {
                return LocalResponse(
                    status: 503, reason: "Service Unavailable",
                    body: "The keychain does not give the console's token.\n")
            }
            if offered == wanted { return nil }
        }
        var challenge = LocalResponse(
            status: 401, reason: "Unauthorized",
            body: "Give the console's token, as a bearer token or as the password of any user.\n")
        challenge.fields = [
            ("WWW-Authenticate", "Basic realm=\"pingate\", charset=\"UTF-8\""),
            ("WWW-Authenticate", "Bearer realm=\"pingate\""),
        ]
        return challenge
    }

    /// A page elsewhere can point its own name at this listener, but cannot make a browser send an
    /// address as the Host. Beyond loopback, NAT may have put any address in front.
    private func isOwn(_ authority: String) -> Bool {
        guard let host = try? Endpoint(parsing: authority, defaultPort: 80).host else { return false }
        return host.text == "localhost" || settings.hosts.contains(host)
            || host.address.map { $0.isLoopback || !isLoopback } == true
    }

    private static func offeredToken(in authorization: String) -> ConsoleToken? {
        let scheme = authorization.prefix { $0 != " " }
        let value = authorization.dropFirst(scheme.count).trimmed
        return switch scheme.lowercased() {
        case "bearer": ConsoleToken(Array(value.utf8))
        case "basic":
            [UInt8](base64: value).flatMap {
                ConsoleToken(Array($0.drop { $0 != UInt8(ascii: ":") }.dropFirst()))
            }
        default: nil
        }
    }

    private func forbidden(_ reason: String) -> LocalResponse {
        LocalResponse(status: 403, reason: "Forbidden", body: reason + "\n")
    }
}

/// Kept as a hash, so that the time a comparison takes tells nothing of the token.
struct ConsoleToken: Equatable, Sendable {
    private let digest: [UInt8]

    /// Nil for an empty one.
    init?(_ saved: [UInt8]) {
        let token = [UInt8](storedToken: saved)
        guard !token.isEmpty else { return nil }
        digest = token.sha256
    }
}
