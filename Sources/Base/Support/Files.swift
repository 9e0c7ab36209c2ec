import Glibc

extension FilePath {
    package var exists: Bool { access(text, F_OK) == 0 }

    package var isFolder: Bool {
        var status = stat()
        return stat(text, &status) == 0 && status.st_mode & S_IFMT == S_IFDIR
    }

    /// Reads the whole file, or refuses one of more than `limit` bytes.
    package func read(limit: Int) throws(Problem) -> [UInt8] {
        let descriptor = open(text, O_RDONLY | O_CLOEXEC)
        guard descriptor >= 0 else { throw failure(to: "read", .last) }
        defer { close(descriptor) }
        let bytes: [UInt8]
        do { bytes = try Descriptor(descriptor).read(upTo: limit + 1) } catch {
            throw failure(to: "read", error)
        }
        guard bytes.count <= limit else {
            throw Problem(
                "the file is larger than the limit of \(limit) bytes", at: SourceLine(file: self),
                hint: "check that this is the file you meant")
        }
        return bytes
    }

    /// Writes a new file, durably. Fails if anything is already there.
    package func create(_ bytes: [UInt8], permissions: mode_t = 0o644) throws(Problem) {
        let descriptor = open(text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions)
        guard descriptor >= 0 else { throw failure(to: "create", .last) }
        defer { close(descriptor) }
        do throws(SystemError) {
            try Descriptor(descriptor).write(bytes)
            guard fsync(descriptor) == 0 else { throw .last }
        } catch {
            unlink(text)
            throw failure(to: "write", error)
        }
        folder.synchronize()
    }

    /// Swaps in new contents, so that a reader or a crash finds either the old file or the new.
    package func replace(with bytes: [UInt8], permissions: mode_t = 0o644) throws(Problem) {
        let draft = folder.resolving(".\(name).\(UInt32.random(in: 0 ... .max))")
        try draft.create(bytes, permissions: permissions)
        guard rename(draft.text, text) == 0 else {
            defer { unlink(draft.text) }
            throw failure(to: "replace", .last)
        }
        folder.synchronize()
    }

    /// Makes this folder and any missing parents. Only this one gets `permissions`.
    package func createFolder(permissions: mode_t = 0o755) throws(Problem) {
        if isFolder { return }
        if folder != self { try folder.createFolder() }
        guard mkdir(text, permissions) == 0 || (errno == EEXIST && isFolder) else {
            throw failure(to: "create", .last)
        }
    }

    /// This folder's entries, sorted by name.
    package func children() throws(Problem) -> [FilePath] {
        guard let listing = opendir(text) else { throw failure(to: "list", .last) }
        defer { closedir(listing) }
        var names: [String] = []
        while let entry = readdir(listing) {
            let start = UnsafeRawPointer(entry) + (MemoryLayout<dirent>.offset(of: \.d_name) ?? 0)
            names.append(String(cString: start.assumingMemoryBound(to: CChar.self)))
        }
        return names.filter { $0 != "." && $0 != ".." }.sorted().map(resolving)
    }

    /// Flushes a file's bytes or a folder's entries to the disk, so that they survive a crash. False if it fails.
    @discardableResult
    package func synchronize() -> Bool {
        let descriptor = open(text, O_RDONLY | O_CLOEXEC)
        guard descriptor >= 0 else { return false }
        defer { close(descriptor) }
        return fsync(descriptor) == 0
    }

    private func failure(to verb: String, _ error: SystemError) -> Problem {
        let hint: String? =
            switch error.code {
            case ENOENT, ENOTDIR: "check the path's spelling, and the folder that it is relative to"
            case EACCES, EPERM: "give this user access to it, or run as its owner"
            case EISDIR: "name a file, not a folder"
            case EEXIST: "move it away, or choose another name"
            case ENOSPC: "free some disk space"
            default: nil
            }
        return Problem("cannot \(verb) \(text): \(error)", hint: hint)
    }
}
