import Glibc
import Support

/// A file that secrets were read from, and what becomes of it once they are in the keychain.
struct OriginalFile {
    enum Disposal {
        case delete
        /// The file keeps these bytes, which are the values that were not taken.
        case rewrite([UInt8])
        case keep(reason: String)
    }

    static let sizeLimit = 4 << 20

    let file: FilePath
    /// As they were read for the migration.
    let contents: [UInt8]
    let disposal: Disposal

    /// Throws the reason if the file must stay as it is.
    func removeSecrets() throws(Problem) {
        switch disposal {
        case .keep(let reason):
            throw Problem(reason)
        case .delete:
            _ = try statusIfSafeToChange()
            guard unlink(file.text) == 0 else { throw Problem("\(SystemError.last)") }
        case .rewrite(let remainder):
            let status = try statusIfSafeToChange()
            try file.replace(with: remainder, permissions: status.st_mode & 0o777)
            lchown(file.text, status.st_uid, status.st_gid)
        }
    }

    private func statusIfSafeToChange() throws(Problem) -> stat {
        var status = stat()
        guard lstat(file.text, &status) == 0, status.st_mode & S_IFMT == S_IFREG, status.st_nlink == 1 else {
            throw Problem("it is a link, so the secrets would remain elsewhere")
        }
        guard try file.read(limit: Self.sizeLimit) == contents else {
            throw Problem("it has changed meanwhile")
        }
        return status
    }
}
