import DNS

/// Keeps the latest version of the system's resolver files, for the proxy.
struct ResolverWatch {
    private var watch = FileWatch(ResolverFiles.paths)
    private(set) var files = ResolverFiles.read()

    /// Reads the files again if they have changed and then stopped changing. Returns whether `files` differs.
    mutating func followChange(at now: ContinuousClock.Instant) -> Bool {
        watch.hasSettledChange(at: now) && reread()
    }

    /// Reads the files again. Returns whether `files` differs.
    mutating func reread() -> Bool {
        let earlier = files
        files = .read()
        return files != earlier
    }
}
