import Cluster
import Console
import DNS
import Policy
import Support

/// What the supervisor tells the proxy.
enum ProxyOrder: Codable {
    /// Attached, in order: the listeners, the log pipes, and a connection to the key agent if there is one.
    case start(ProxyStart)
    /// A new connection to the key agent is attached.
    case useAgent
    /// The sources are nil when the reload failed, so that only the history has changed.
    case reload(ServedSources?, ReloadHistory)
    case useResolverFiles(ResolverFiles)
    case useAPIServer(APIServerAccess)
    case showUpkeep(UpkeepReport)
    case drain
    /// Drain, and leave the health checks and the sinks to a successor.
    case handOver
}

/// What a new proxy process needs, since its sandbox lets it read no configuration.
struct ProxyStart: Codable {
    /// The path of the configuration file.
    let file: String
    let sources: ServedSources
    let reloads: ReloadHistory
    let resolverFiles: ResolverFiles
    let apiServer: APIServerAccess
    /// How many of the attached descriptors are listeners. The admin listener is the last of them.
    let listenerCount: Int
}

/// The files that the rules in force come from.
struct ServedSources: Codable {
    let accepted: SourceSnapshot
    /// The files of a later reload that is held back, of which only the restrictions apply.
    let held: SourceSnapshot?

    func load(_ file: FilePath) throws(Problem) -> Configuration {
        let configuration = try Configuration.load(file, from: accepted)
        guard let held else { return configuration }
        return configuration.restricted(by: try Configuration.load(file, from: held))
    }
}
