import FoundationEssentials
import Glibc

/// A new folder, under `TMPDIR` unless another parent is given.
package struct TemporaryFolder {
    package let path: FilePath

    /// The folder gets exactly these `permissions`, whatever the umask.
    package init(in given: FilePath? = nil, prefix: String, permissions: mode_t) throws(Problem) {
        let parent = given ?? FilePath(environmentVariable("TMPDIR") ?? "/tmp").absolute
        path = parent.resolving("\(prefix)-\(String(UInt64.random(in: 0 ... .max), radix: 36))")
        guard mkdir(path.text, 0o700) == 0 else {
            throw Problem(
                "cannot make a folder in \(parent): \(SystemError.last)",
                hint: given != nil ? "let this user write there" : "set TMPDIR to a writable folder")
        }
        chmod(path.text, permissions)
    }

    /// Removes the folder with everything in it.
    package func remove() { try? FileManager.default.removeItem(atPath: path.text) }
}
