import Addresses
import EventLoop
import FoundationEssentials
import HTTP
import Policy
import Support
import Telemetry
import Upstream

/// Keeps a `TokenVerifier` supplied with the cluster's keys. It lives on one loop.
package final class KeyFetcher {
    /// An OpenID provider's metadata.
    private struct Discovery: Decodable {
        let issuer: String
        let jwksUri: String?
    }

    private static let discoveryPath = "/.well-known/openid-configuration"
    private static let timeout = Duration.seconds(5)
    private static let checkInterval = Duration.milliseconds(250)

    private let verifier: TokenVerifier
    /// Reaches a public source of keys, under the gateway's rules.
    private let upstream: Upstream
    private var access: APIServerAccess
    /// Reaches the API server, under the cluster's CA alone. It is made when first needed.
    private var apiUpstream: Upstream?
    private let wanted = AsyncCondition()
    /// What the log last said, so that only a change is written.
    private var lastOutcome: Result<IssuerKeys, Problem>?

    package init(for verifier: TokenVerifier, through upstream: Upstream, access: APIServerAccess) {
        self.verifier = verifier
        self.upstream = upstream
        self.access = access
        verifier.attach(LoopBound(self, on: upstream.loop))
        upstream.loop.spawn { [self] in await run() }
    }

    package func apply(_ configuration: Configuration) { upstream.apply(configuration) }

    package func use(_ access: APIServerAccess) { self.access = access }

    /// Makes any fetch that is due, without waiting for the next look at the clock.
    package func fetchNow() { wanted.notify() }

    private func run() async {
        while true {
            guard let settings = verifier.beginFetchIfDue() else {
                let isInUse = upstream.configuration.kubernetes != nil
                await wanted.wait(atMost: isInUse ? Self.checkInterval : .hours(1), on: upstream.loop)
                continue
            }
            let outcome: Result<IssuerKeys, Problem>
            do { outcome = .success(try await fetch(by: settings)) } catch { outcome = .failure(error) }
            verifier.endFetch(by: settings, with: outcome)
            if outcome != lastOutcome { Self.log(outcome) }
            lastOutcome = outcome
        }
    }

    private func fetch(by settings: KubernetesSettings) async throws(Problem) -> IssuerKeys {
        // An identity that its host's rule names may have been renewed since the last fetch.
        upstream.identitiesChanged()
        let issuer =
            if let stated = settings.issuer { stated } else {
                try Self.discovery(in: try await askAPIServer(for: Self.discoveryPath, by: settings)).issuer
            }
        let keys =
            switch settings.keys {
            case .file(let keys): keys
            case .url(let url): try ClusterKeys(webKeySet: try await get(url.text, through: upstream))
            case nil where access.url == nil: try await publishedKeys(of: issuer)
            // Its `jwks_uri` may be a public address, to which the gateway's token must not go.
            case nil: try ClusterKeys(webKeySet: try await askAPIServer(for: "/openid/v1/jwks", by: settings))
            }
        return IssuerKeys(issuer: issuer, keys: keys)
    }

    /// For a gateway outside the cluster. A managed cluster's issuer is a public OpenID provider.
    private func publishedKeys(of issuer: String) async throws(Problem) -> ClusterKeys {
        let hint = "set `kubernetes.keys`, or `kubernetes.server`"
        guard issuer.hasPrefix("https://") else {
            throw Problem("the issuer is not an https:// URL", hint: hint)
        }
        let base = issuer.hasSuffix("/") ? String(issuer.dropLast()) : issuer
        let found = try Self.discovery(in: try await get(base + Self.discoveryPath, through: upstream))
        guard found.issuer == issuer, let url = found.jwksUri, url.hasPrefix("https://") else {
            throw Problem("the issuer's metadata names another issuer, or no https:// `jwks_uri`", hint: hint)
        }
        return try ClusterKeys(webKeySet: try await get(url, through: upstream))
    }

    private func askAPIServer(for path: String, by settings: KubernetesSettings) async throws(Problem)
        -> [UInt8]
    {
        guard let server = access.url else {
            throw Problem(
                "the gateway is not in a pod, and has no API server to ask",
                hint: "set `issuer` and `keys` under `kubernetes`, or `server`, `ca` and `token_file`")
        }
        if let failure = access.failure {
            throw Problem(
                failure, hint: "mount the pod's own token, or set `ca` and `token_file` under `kubernetes`")
        }
        let configuration = try upstream.configuration.trustingOnly(
            access.authority, from: settings.authorityFile)
        let route =
            apiUpstream
            ?? Upstream(on: upstream.loop, configuration: configuration, services: upstream.services)
        route.apply(configuration)
        apiUpstream = route
        return try await get(server + path, through: route, bearing: access.token)
    }

    private func get(_ url: String, through route: Upstream, bearing token: String? = nil)
        async throws(Problem)
        -> [UInt8]
    {
        var request = try OwnRequest(
            url: url, fields: token.map { [("Authorization", "Bearer \($0)")] } ?? [])
        // This also keeps keys from being taken past a pin mismatch that is only reported.
        request.carriesSecret = url.lowercased().hasPrefix("https://")
        let source = AbsoluteURL(url, schemes: [.https, .http])?.withoutQuery ?? "the keys"
        let answer: (head: ResponseHead, body: [UInt8])
        do {
            answer = try await route.send(
                request, as: .gateway(identity: nil), sizeLimit: ClusterKeys.sizeLimit, timeout: Self.timeout)
        } catch {
            let ownHint = "check `server` and `ca` under `kubernetes`, and the pod's network policy"
            throw Problem("cannot fetch \(source): \(error)", hint: token == nil ? error.hint : ownHint)
        }
        guard answer.head.status == 200 else {
            let hint =
                token == nil
                ? "check the URL; no redirect is followed"
                : "the gateway's own token must be for the API server, and have the role system:service-account-issuer-discovery"
            throw Problem("\(source) answered \(answer.head.status)", hint: hint)
        }
        return answer.body
    }

    private static func discovery(in body: [UInt8]) throws(Problem) -> Discovery {
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        guard let found = try? decoder.decode(Discovery.self, from: Data(body)) else {
            throw Problem(
                "\(discoveryPath) names no issuer", hint: "set `issuer` and `keys` under `kubernetes`")
        }
        return found
    }

    private static func log(_ outcome: Result<IssuerKeys, Problem>) {
        switch outcome {
        case .success(let found):
            ServerLog.write(.clusterKeys, ["issuer": found.issuer, "keys": found.keys.all.count])
        case .failure(let problem):
            ServerLog.write(.clusterKeysFailed, level: .error, .object(problem.logFields))
        }
    }
}
