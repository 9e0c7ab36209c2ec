import DNS

/// Keeps the latest version of the system's resolver files, for the proxy.
struct ResolverWatch {
    private var watch = FileWatch(ResolverFiles.paths)
    private(set) var files = ResolverFiles.read()

    /// Whether `files` is new, because they have changed and come to rest.
    mutating func followChange() -> Bool { watch.hasSettledChange() && reread() }

    /// Whether `files` is new.
    mutating func reread() -> Bool { exchange(&files, with: .read()) != files }
}
