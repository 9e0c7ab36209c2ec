import Addresses
import Support

/// How much the gateway sees of what a caller sends to a host.
package enum TokenExposure: Sendable {
    /// The gateway reads each request, and so sees its path.
    case requests
    /// The gateway only relays bytes.
    case opaque
}

/// The `credentials` section.
package struct CredentialTable: Sendable {
    /// This includes the credentials that have errors, so that the rules which name them cause no more errors.
    package private(set) var names: Set<String> = []
    private var byName: [String: Credential] = [:]
    private var byTokenHost: [HostName: [OAuthClient]] = [:]

    init() {}

    init(_ section: Node, builder: RuleBuilder) throws(Problem) {
        for field in try section.fields(like: "credentials: {psp: {type: header, secret: psp/live}}") {
            names.insert(field.key)
            builder.attempt { () throws(Problem) in byName[field.key] = try Credential(field) }
        }
        for client in all.compactMap(\.client) {
            for host in client.tokenHosts { byTokenHost[host, default: []].append(client) }
        }
        for credential in all {
            builder.attempt { () throws(Problem) in try checkSignatures(of: credential) }
        }
    }

    package subscript(name: String) -> Credential? { byName[name] }

    package var all: [Credential] { byName.values.sorted { $0.name < $1.name } }

    /// The credentials whose tokens come from `pingate login`.
    package var loginNames: Set<String> {
        Set(all.filter { $0.client?.grant.needsLogin == true }.map(\.name))
    }

    var secretNames: [String] { all.compactMap(\.secretName) }

    /// The identities that sign requests or assertions.
    var identityUses: [(name: String, place: SourceLine)] {
        all.compactMap { credential in
            credential.signingIdentity.map { ($0, credential.place) }
        }
    }

    /// The clients that get their tokens from a host.
    package func clients(of host: HostName) -> [OAuthClient] { byTokenHost[host] ?? [] }

    /// Whether callers are kept from the whole host, because it hands out tokens. A rule with a credential
    /// makes it an API's host as well, and an entry of `requests` can open the paths that it names. The paths
    /// of its OAuth endpoints stay closed even then.
    package func closes(_ endpoint: Endpoint, to exposure: TokenExposure, under rule: Rule) -> Bool {
        guard byTokenHost[endpoint.host] != nil else { return false }
        // A list that is inherited from a wildcard or from `defaults` was not written with this host in mind.
        let hasOwnList = rule.pattern(of: .requests)?.hosts == .exact(endpoint.host)
        let opensPaths =
            rule.requests?.entries.contains { $0.namesPaths && $0.effect.action != .deny } ?? false
        return exposure == .opaque || (rule.credentialNames.isEmpty && !(hasOwnList && opensPaths))
    }

    private func checkSignatures(of credential: Credential) throws(Problem) {
        guard let client = credential.client else { return }
        // A credential that has errors of its own is in `names` alone.
        for name in client.signatureNames ?? [] where byName[name] != nil || !names.contains(name) {
            guard let signature = byName[name], signature.signature != nil else {
                throw Problem(
                    "`sign_with` names \(name.quoted), which is no credential of the type signature",
                    at: credential.place, hint: "define it under `credentials`; docs/signing.md shows how")
            }
            guard client.canCarry(signature) else {
                throw Problem(
                    "\(name.quoted) would replace the client secret in Authorization", at: credential.place,
                    hint: "set `client_auth: client_secret_post`, or give the signature another `header`")
            }
        }
    }
}

extension Configuration {
    /// Each identity that a rule or a credential names, with the place.
    package var identityUses: [(name: String, place: SourceLine)] {
        rules.identityUses + credentials.identityUses
    }

    /// The identities of the requests that carry a credential.
    package func identities(usedWith credential: Credential) -> Set<String> {
        Set(rules(using: credential).flatMap(\.identityNames))
    }

    /// The signatures of a client's request to its server: those of `sign_with`, or else of that host's rule.
    package func signatures(of client: OAuthClient, at endpoint: Endpoint) -> [Credential] {
        let names = client.signatureNames ?? rules.rule(for: endpoint)[RuleKeys.credential].names(for: nil)
        return names.compactMap { credentials[$0] }.filter { $0.signature != nil && client.canCarry($0) }
    }

    /// Why a credential that is valid can get no token, if the rules show that.
    func advice(on credential: Credential) -> Problem? {
        guard let client = credential.client, case .stated(let endpoints, _) = client.server else {
            return nil
        }
        let host = endpoints.token.endpoint.host
        let tokenRule = rules.rule(for: endpoints.token.endpoint)
        if tokenRule.action == .deny {
            return Problem(
                "the credential \(credential.name.quoted) can get no token, as \(host) is denied",
                at: credential.place,
                hint: "give \(host) a rule with `action: allow`; it stays closed to callers")
        }
        guard client.authentication == .certificate, tokenRule.identityNames.isEmpty,
            rules(using: credential).contains(where: \.identityNames.isEmpty)
        else { return nil }
        return Problem(
            "the credential \(credential.name.quoted) authenticates by certificate, but has no identity",
            at: credential.place,
            hint: "give it a `secret`, or give an `identity` to the API's rule or to \(host)")
    }

    private func rules(using credential: Credential) -> [Rule] {
        RuleTable.regions(affecting: [.identity, .credential, .requests], in: [rules]).map {
            rules.rule(for: $0)
        }
        .filter { $0.credentialNames.contains(credential.name) }
    }
}
