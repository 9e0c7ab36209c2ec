import Addresses
import Support

/// The `kubernetes` section: which tokens name a caller, and where the keys that sign them come from.
/// Loading never looks at the pod, so a configuration means the same to `check` wherever that runs.
package struct KubernetesSettings: Hashable, Sendable {
    package enum KeyOrigin: Hashable, Sendable {
        case file(ClusterKeys)
        /// Fetched under the rule of its host.
        case url(AbsoluteURL)
    }

    private enum Key: String, CaseIterable {
        case audience, issuer, keys, server, ca
        case tokenFile = "token_file"
        case refreshInterval = "refresh_interval"
        case maximumKeyAge = "max_key_age"
    }

    /// Where the kubelet puts a pod's own token and the cluster's CA.
    private static let podFolder: FilePath = "/var/run/secrets/kubernetes.io/serviceaccount"

    package private(set) var audience = "pingate"
    /// Nil for the one that the API server names.
    package private(set) var issuer: String?
    /// Nil for those of the API server.
    package private(set) var keys: KeyOrigin?
    /// Nil for the API server that the pod's environment names.
    package private(set) var server: AbsoluteURL?
    /// What the API server's certificate must lead to.
    package private(set) var authorityFile = podFolder.resolving("ca.crt")
    /// The gateway's own token, without which the API server does not give its keys.
    package private(set) var tokenFile = podFolder.resolving("token")
    package private(set) var refreshInterval = Duration.minutes(5)
    /// How long fetched keys stay in use while they cannot be fetched again.
    package private(set) var maximumKeyAge = Duration.hours(24)

    init() {}

    init(_ section: Node, reader: SourceReader) throws(Problem) {
        for field in try section.fields(like: "kubernetes: {audience: pingate}") {
            let value = field.value
            switch try field.name(among: Key.self, in: "`kubernetes`") {
            case .audience: audience = try value.string("an audience")
            case .issuer: issuer = try value.string("the issuer that tokens name")
            case .keys: keys = try Self.keys(value, reader: reader)
            case .server: server = try Self.server(value)
            case .ca: authorityFile = try value.path()
            case .tokenFile: tokenFile = try value.path()
            case .refreshInterval: refreshInterval = try value.duration()
            case .maximumKeyAge: maximumKeyAge = try value.duration()
            }
        }
        guard refreshInterval < maximumKeyAge else {
            throw Problem(
                "keys would be dropped after \(maximumKeyAge.withUnit), before they are fetched again",
                at: section.place, hint: "make `max_key_age` longer than `refresh_interval`")
        }
    }

    /// Whether the two would take the same keys from the same place.
    package func hasSameKeySource(as other: KubernetesSettings) -> Bool {
        issuer == other.issuer && keys == other.keys && server == other.server
            && authorityFile == other.authorityFile
    }

    private static func keys(_ node: Node, reader: SourceReader) throws(Problem) -> KeyOrigin {
        let text = try node.string("a file or a URL")
        guard text.contains("://") else {
            let file = try node.path()
            return .file(try ClusterKeys(reader.bytes(of: file, namedAt: node.place), from: file))
        }
        // Whoever could change the keys on their way could be any caller.
        guard let url = AbsoluteURL(text, schemes: [.https, .http]),
            url.origin.scheme == .https || url.origin.host.addressOrLoopback?.isLoopback == true
        else {
            throw Problem(
                "`keys` must be a file, or an https:// URL without a user name", at: node.place,
                hint: "write it like \"https://oidc.cluster.example/openid/v1/jwks\"")
        }
        return .url(url)
    }

    private static func server(_ node: Node) throws(Problem) -> AbsoluteURL {
        guard let url = AbsoluteURL(node.text?.trimmed ?? "", schemes: [.https]), url.text == url.withoutQuery
        else {
            throw Problem(
                "`server` must be the API server's https:// URL, without a user name or a query",
                at: node.place,
                hint: "write it like \"https://cluster.corp:6443\"")
        }
        return url
    }
}

extension Configuration {
    /// This configuration with one rule in place of its own: any host, at any address, whose certificate leads to
    /// `anchors`. It is for calls to the API server, which callers' rules should not have to allow.
    package func trustingOnly(_ anchors: [UInt8], from anchorFile: FilePath) throws(Problem) -> Configuration
    {
        let name: FilePath = "kubernetes"
        let text = "defaults: {private: true, anchors: [\(anchorFile.text.json.text)]}"
        var sources = SourceSnapshot(of: name, holding: Array(text.utf8))
        let path = try Node(content: .text(anchorFile.text), place: SourceLine(file: name)).path()
        sources.items.merge(SourceSnapshot(of: path, holding: anchors).items) { $1 }
        var changed = self
        changed.rules = try Configuration.load(name, from: sources).rules
        return changed
    }
}
