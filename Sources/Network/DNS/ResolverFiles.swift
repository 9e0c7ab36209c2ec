import Glibc
import Support

/// The text of this machine's resolver files. A sandbox grants a file, not its name, so the proxy could not
/// open one that had been replaced. The supervisor therefore reads them, and sends the proxy each new version.
package struct ResolverFiles: Codable, Equatable, Sendable {
    private static let resolvConfPath: FilePath = "/etc/resolv.conf"
    private static let hostsPath: FilePath = "/etc/hosts"
    private static let sizeLimit = 64 << 20

    package static let paths = [resolvConfPath, hostsPath]

    let resolvConf: String
    let hosts: String

    /// As for the system, a file that cannot be read is an empty one.
    package static func read() -> ResolverFiles {
        func text(of file: FilePath) -> String {
            String(decoding: (try? file.read(limit: sizeLimit)) ?? [], as: UTF8.self)
        }
        // A later line overrides an earlier one, so this order gives the precedence that resolv.conf(5) states.
        let lines = [
            ownDomain.map { "search \($0)" },
            text(of: resolvConfPath),
            environmentVariable("LOCALDOMAIN").map { "search \($0)" },
            environmentVariable("RES_OPTIONS").map { "options \($0)" },
        ]
        return ResolverFiles(
            resolvConf: lines.compactMap(\.self).joined(separator: "\n"), hosts: text(of: hostsPath))
    }

    /// What follows the first dot of this machine's name.
    private static var ownDomain: Substring? {
        var name = [CChar](repeating: 0, count: 256)
        gethostname(&name, name.count - 1)
        let text = String(decoding: name.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
        return text.split(separator: ".", maxSplits: 1).dropFirst().first
    }
}
