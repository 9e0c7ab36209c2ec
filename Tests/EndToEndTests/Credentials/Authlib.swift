import Foundation
import Support
import TestSupport
import Testing

/// Authlib behind nginx, as `auth.test`, `mtls.test` and `a.test`. Tests/Peers/oauth.py has its settings.
/// Its API answers `token N` to the Nth token that it issued.
final class Authlib {
    struct Event: Decodable {
        let method: String
        let host: String
        let path: String
        let form: [String: String]
        let bodySize: Int
        /// Such as `CN=payments`; empty without a certificate.
        let client: String
        /// Of a client assertion, with its key ID.
        let algorithm: String?
        /// The header's members and the claims of an assertion that the key in `publicKey` signed.
        let jwt: [String: String]?
        let issued: [String]
        /// Nil until it is answered.
        let status: Int?
        let error: String?
    }

    static let secret = "s3cr:t/+ %41"
    static let tokenURL = "token_url: \"https://auth.test/token\""
    static let basicClient = "\(tokenURL), client_id: client_secret_basic, secret: bank/client"

    let served: Issued
    let nginx: Nginx
    private let port: UInt16
    private let http2Port: UInt16
    private let process: Subprocess

    init(in lab: Lab, _ settings: [String: Any] = [:]) throws {
        port = try lab.reservePort()
        http2Port = try lab.reservePort()
        served = try lab.root.server("auth.test", "mtls.test", "a.test")
        let program = [Project.toolsPython.text, "-B", Project.root.resolving("Tests/Peers/oauth.py").text]
        process = try Subprocess(
            program + [String(port)], in: lab.scratch.path, environment: Lab.peerEnvironment)
        nginx = try lab.nginx(
            serving: served,
            """
            listen 127.0.0.1:\(http2Port) ssl http2;
            ssl_verify_client optional; ssl_client_certificate \(lab.scratch["root.pem"]);
            location ~ . {
                proxy_pass http://127.0.0.1:\(port);
                proxy_set_header Host $host;
                proxy_set_header X-Forwarded-Proto https;
                proxy_set_header X-Client-Certificate $ssl_client_escaped_cert;
            }
            """)
        try process.waitWhileRunning(for: "Authlib to listen") { process.output.contains("ready") }
        try set(settings)
        lab.keep(self)
    }

    /// With the credential `bank` on `a.test`. `api` and `auth` join the rules of that host and of `auth.test`.
    func yaml(_ credential: String, api: String = "", auth: String = "", overHTTP2: Bool = false) -> String {
        let address = overHTTP2 ? "127.0.0.1:\(http2Port)" : nginx.address
        return """
            credentials: {bank: {type: oauth2, \(credential)}}
            workers: 2
            hosts:
              a.test: {connect_to: \(address), credential: bank, \(api)}
              auth.test: {connect_to: \(address), \(auth)}
              mtls.test: {connect_to: \(address)}
            """
    }

    func set(_ settings: [String: Any]) throws {
        try ask(
            "POST /lab/settings",
            String(decoding: JSONSerialization.data(withJSONObject: settings), as: UTF8.self))
    }

    func revokeAccessTokens() throws { try ask("POST /lab/revoke-access") }

    /// The requests so far, to one path or to all.
    func events(_ path: String? = nil) throws -> [Event] {
        try JSONDecoder().decode([Event].self, from: Data(ask("GET /lab/events").body.utf8))
            .filter { path == nil || $0.path == path }
    }

    func waitForEvents(_ path: String, count: Int) throws {
        try waitUntil("\(count) requests to \(path)") { try events(path).count >= count }
    }

    /// Does what a browser would, up to the redirect. Returns where that leads.
    func authorize(_ url: some StringProtocol) throws -> String {
        let answer = try ask("GET \(url.dropFirst("https://auth.test".count))")
        let next = try #require(answer["Location"], "\(answer)")
        return next.hasPrefix("/") ? try authorize("https://auth.test" + next) : next
    }

    /// Checks that no token and no client secret is in the log, the journal or any file of the gateway's.
    func expectNoLeak(from gateway: Gateway, in lab: Lab, sourceLocation: SourceLocation = #_sourceLocation)
        throws
    {
        try gateway.stop()
        let written = try lab.bytes(beneath: "state") + Data(gateway.logText.utf8)
        for secret in try events().flatMap(\.issued) + [Self.secret, Self.secret.percentEncoded] {
            #expect(written.range(of: Data(secret.utf8)) == nil, sourceLocation: sourceLocation)
        }
    }

    @discardableResult
    private func ask(_ line: String, _ body: String = "") throws -> Message {
        try Wire(port: port).exchange(
            "\(line) HTTP/1.1\r\nHost: auth.test\r\nX-Forwarded-Proto: https\r\nContent-Length: \(body.utf8.count)\r\n\r\n\(body)"
        )
    }
}

extension Lab {
    /// A serving gateway whose keychain has these generic passwords.
    func gateway(secrets: [String: String], identities: [String: Issued] = [:], _ yaml: String) throws
        -> Gateway
    {
        let gateway = try idleGateway()
        for (name, value) in secrets { try succeed("keychain set \(name)", input: value) }
        for (name, issued) in identities { try gateway.importIdentity(name, issued) }
        try gateway.configure(yaml)
        try gateway.start()
        return gateway
    }

    func clients(_ names: String...) throws -> [String: Issued] {
        try Dictionary(uniqueKeysWithValues: names.map { ($0, try root.issue($0, as: .client)) })
    }
}

extension Gateway {
    /// One request to `a.test` on a connection of its own.
    func call(
        _ line: String = "GET /api", fields: [String] = [], body: String = "", from source: String? = nil
    )
        throws -> Message
    {
        try begin(line, fields: fields, body: body, from: source).response()
    }

    /// Sends the request, and leaves its answer to be read.
    func begin(
        _ line: String = "GET /api", fields: [String] = [], body: String = "", from source: String? = nil
    )
        throws -> Wire
    {
        let wire = try wire(from: source)
        let answer = try connect(on: wire)
        guard answer.status == 200 else { throw Problem("CONNECT got \(answer)") }
        try wire.startTLS(serverName: "a.test", anchors: scratch["ca.pem"])
        let length = body.isEmpty ? [] : ["Content-Length: \(body.utf8.count)"]
        try wire.send(
            (["\(line) HTTP/1.1", "Host: a.test"] + fields + length + ["", body]).joined(separator: "\r\n"))
        return wire
    }

    /// Checks for a 503 whose record says `words`.
    func expectUnavailable(
        _ answer: Message, _ words: String, sourceLocation: SourceLocation = #_sourceLocation
    ) throws {
        let record = try expectRefusal(answer, 503, .credentialUnavailable, sourceLocation: sourceLocation)
        #expect(record.detail.contains(words), "\(record.detail)", sourceLocation: sourceLocation)
    }

    /// Calls the API until the answer is as wanted, and returns that one.
    @discardableResult
    func call(until isWanted: (Message) -> Bool) throws -> Message {
        var answer = try call()
        try waitUntil("another answer than \(answer)") {
            if isWanted(answer) { return true }
            usleep(50_000)
            answer = try call()
            return false
        }
        return answer
    }
}
