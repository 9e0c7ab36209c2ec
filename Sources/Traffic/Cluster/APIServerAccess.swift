import Addresses
import KeySource
import Policy
import Support

/// What the gateway needs to ask its API server for the keys. The kubelet replaces these files, and the proxy's
/// sandbox could not open the new ones, so the supervisor reads them and sends the proxy each version.
package struct APIServerAccess: Codable, Equatable, Sendable {
    /// Nil outside a pod, unless the settings name one.
    private(set) var url: String?
    private(set) var token = ""
    private(set) var authority: [UInt8] = []
    /// Why a file could not be read.
    private(set) var failure: String?

    package init(for settings: KubernetesSettings?) {
        guard let settings else { return }
        url =
            settings.server.map { $0.text.hasSuffix("/") ? String($0.text.dropLast()) : $0.text }
            ?? Self.podServer
        do {
            authority = try settings.authorityFile.read(limit: 1 << 20)
            let saved = try settings.tokenFile.read(limit: ServiceAccountToken.sizeLimit)
            token = String(decoding: [UInt8](storedToken: saved), as: UTF8.self)
        } catch {
            failure = error.description
        }
    }

    package static func files(for settings: KubernetesSettings?) -> [FilePath] {
        settings.map { [$0.authorityFile, $0.tokenFile] } ?? []
    }

    /// The kubelet sets these variables in every container.
    private static var podServer: String? {
        guard
            let host = environmentVariable("KUBERNETES_SERVICE_HOST").flatMap({ try? HostName(parsing: $0) })
        else { return nil }
        return "https://\(host.bracketed):\(environmentVariable("KUBERNETES_SERVICE_PORT") ?? "443")"
    }
}
