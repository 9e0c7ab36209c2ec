import Support

/// The resolver files, parsed once for every loop of this process.
package final class SystemResolver: Sendable {
    private static let latest = Guarded<SystemResolver?>(nil)

    let settings: ResolverSettings
    let hosts: HostsFile

    private init(_ files: ResolverFiles) {
        settings = ResolverSettings(parsing: files.resolvConf)
        hosts = HostsFile(Array(files.hosts.utf8)).includingLocalhost
    }

    /// Every resolver of this process follows these files from its next look-up.
    package static func use(_ files: ResolverFiles) {
        let parsed = SystemResolver(files)
        latest.withLock { $0 = parsed }
    }

    /// The files last given to `use`. A command has no supervisor to send them, so it reads them itself, once.
    static var current: SystemResolver {
        latest.withLock { latest in
            let current = latest ?? SystemResolver(.read())
            latest = current
            return current
        }
    }
}
