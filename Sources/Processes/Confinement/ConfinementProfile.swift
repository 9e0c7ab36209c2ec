import Support

/// What one of the gateway's processes is left able to do.
package struct ConfinementProfile: Sendable {
    package enum Role: String, CaseIterable, Codable, Sendable {
        /// May use TCP and UDP, but can make no Unix socket that could reach the agent.
        case proxy
        /// May use Unix sockets only.
        case agent
        /// May use TCP and UDP, to reach a fleet's database.
        case fleet
        /// May use TCP and UDP, for one request to Vault.
        case vault
    }

    let role: Role
    let readable: [FilePath]
    let writable: [FilePath]
    let hidden: [FilePath]

    /// A folder stands for all beneath it, and a path that does not exist is passed over. A file is granted
    /// as it is now: one that later takes its name cannot be opened. System libraries are always readable.
    /// `hidden` names the files that must be out of reach; any that can still be opened is reported as a
    /// gap.
    package init(_ role: Role, readable: [FilePath] = [], writable: [FilePath] = [], hidden: [FilePath] = [])
    {
        self.role = role
        let roleFiles: [FilePath] =
            switch role {
            case .proxy, .vault: []
            case .agent: Self.accountFiles
            case .fleet: Self.resolverFiles + Self.accountFiles
            }
        self.readable = readable + Self.systemFiles + roleFiles
        self.writable = writable + ["/dev/null"]
        self.hidden = hidden
    }

    /// What glibc, Swift's runtime and OpenSSL open late, PKCS#11 modules and their libraries included.
    private static let systemFiles: [FilePath] = [
        "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/etc/localtime",
        "/etc/nsswitch.conf", "/etc/ssl/openssl.cnf", "/dev/urandom", "/sys/devices/system/cpu",
    ]

    /// What glibc reads to resolve the database's name. The proxy is sent the text of those that it needs.
    package static let resolverFiles: [FilePath] = [
        "/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/nsswitch.conf",
    ]

    private static let accountFiles: [FilePath] = ["/etc/passwd", "/etc/group"]
}
