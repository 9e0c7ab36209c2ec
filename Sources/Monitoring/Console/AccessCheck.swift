import Addresses
import HTTP
import KeySource
import PKI
import Policy
import Support

/// Decides who may see more than the health checks.
struct AccessCheck {
    private let isLoopback: Bool
    private let settings: MonitoringSettings.Console

    init(listening address: SocketAddress?, settings: MonitoringSettings.Console) {
        isLoopback = address?.ip.isLoopback ?? false
        self.settings = settings
    }

    /// The response that refuses the request, or nil if the request may go on. `token` fetches the
    /// console's token, and returns nil if the keychain does not give it.
    func refusal(of head: RequestHead, token: () async -> ConsoleToken?) async -> LocalResponse? {
        let authority = String(decoding: head.host ?? [], as: UTF8.self)
        guard head.form == .origin, isOwnName(authority) else {
            return forbidden("This is not one of the console's names. Add it to `monitoring.console.hosts`.")
        }
        guard settings.token != nil else {
            if isLoopback { return nil }
            return forbidden("Beyond loopback this needs a token. Set `monitoring.console.token`.")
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

    /// Guards against DNS rebinding. Another site can point its own name at this listener, but cannot make
    /// a browser send an IP address as the Host.
    private func isOwnName(_ authority: String) -> Bool {
        guard let host = try? Endpoint(parsing: authority, defaultPort: 80).host else { return false }
        if host.text == "localhost" || settings.hosts.contains(host) { return true }
        guard let address = host.address else { return false }
        // A listener beyond loopback may be reached through NAT, under any address.
        return address.isLoopback || !isLoopback
    }

    private static func offeredToken(in authorization: String) -> ConsoleToken? {
        let scheme = authorization.prefix { $0 != " " }
        let value = authorization.dropFirst(scheme.count).trimmed
        switch scheme.lowercased() {
        case "bearer":
            return ConsoleToken(Array(value.utf8))
        case "basic":
            guard let userAndPassword = [UInt8](base64: value) else { return nil }
            let password = userAndPassword.drop { $0 != UInt8(ascii: ":") }.dropFirst()
            return ConsoleToken(Array(password))
        default:
            return nil
        }
    }

    private func forbidden(_ reason: String) -> LocalResponse {
        LocalResponse(status: 403, reason: "Forbidden", body: reason + "\n")
    }
}

/// The console's token. It is kept as a hash, so that the time a comparison takes reveals nothing of it.
struct ConsoleToken: Equatable, Sendable {
    private let digest: [UInt8]

    /// Nil if the token is empty.
    init?(_ saved: [UInt8]) {
        let token = [UInt8](storedToken: saved)
        guard !token.isEmpty else { return nil }
        digest = token.sha256
    }
}
