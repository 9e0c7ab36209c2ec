import Glibc

/// A new folder under `TMPDIR`, for files that are no secret.
package struct TemporaryFolder {
    package let path: FilePath

    package init(prefix: String) throws(Problem) {
        let parent = FilePath(environmentVariable("TMPDIR") ?? "/tmp").absolute
        path = parent.resolving("\(prefix)-\(String(UInt64.random(in: 0 ... .max), radix: 36))")
        guard mkdir(path.text, 0o700) == 0 else {
            throw Problem(
                "cannot make a folder in \(parent): \(SystemError.last)",
                hint: "set TMPDIR to a writable folder")
        }
        // Whatever the umask, since a program may change its user before it reads the files.
        chmod(path.text, 0o755)
    }

    /// Removes it, with the files directly in it.
    package func remove() {
        for file in (try? path.children()) ?? [] { unlink(file.text) }
        rmdir(path.text)
    }
}
