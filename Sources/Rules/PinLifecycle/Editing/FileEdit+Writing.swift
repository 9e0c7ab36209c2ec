import Glibc
import Support

extension FileEdit {
    /// A file that is marked read-only counts as such for root too.
    package var isWritable: Bool {
        let target = file.resolved
        var folder = target.folder
        while !folder.exists, folder != folder.folder { folder = folder.folder }
        guard access(folder.text, W_OK) == 0 else { return false }
        guard let status = target.status else { return true }
        return status.st_mode & 0o222 != 0 && access(target.text, W_OK) == 0
    }

    fileprivate func requireUnchanged() throws(Problem) {
        let onDisk = file.exists ? try file.read(limit: max(new.count, old?.count ?? 0) + 1) : nil
        // A saved certificate may be there from an earlier run.
        guard onDisk != old, onDisk != new else { return }
        throw Problem("\(file) has changed meanwhile, so nothing was written", hint: "run the command again")
    }

    /// Keeps the file's permissions and owner, and writes through a symbolic link instead of replacing it.
    fileprivate func put(_ bytes: [UInt8]) throws(Problem) {
        let target = file.resolved
        let before = target.status
        try target.folder.createFolder()
        try target.replace(with: bytes, permissions: before.map { $0.st_mode & 0o777 } ?? 0o644)
        guard let before else { return }
        chown(target.text, before.st_uid, before.st_gid)
        chmod(target.text, before.st_mode & 0o777)
    }
}

extension [FileEdit] {
    /// Makes the edits in order. If one fails, or `check` does afterwards, the files are put back as they were.
    package func write<Checked>(checkedBy check: () throws -> Checked) throws {
        for edit in self { try edit.requireUnchanged() }
        let created = filter { !$0.file.exists }
        do {
            for edit in self { try edit.put(edit.new) }
            _ = try check()
        } catch {
            for edit in self { if let old = edit.old { try? edit.put(old) } }
            for edit in created { unlink(edit.file.text) }
            throw error
        }
    }
}

extension FilePath {
    fileprivate var status: stat? {
        var status = stat()
        return stat(text, &status) == 0 ? status : nil
    }
}
