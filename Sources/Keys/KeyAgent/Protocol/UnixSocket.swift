import Glibc
import Keychain
import Support

extension Descriptor {
    /// Two ends for `Agent.serveProxy` and `AgentClient.attach`. Both close on exec.
    package static func socketPair() throws(Problem) -> (Descriptor, Descriptor) {
        var ends: [Int32] = [-1, -1]
        guard socketpair(AF_UNIX, streamType, 0, &ends) == 0 else {
            throw Problem("cannot make a socket for the key agent: \(SystemError.last)")
        }
        return (Descriptor(ends[0]), Descriptor(ends[1]))
    }

    static func connecting(to path: FilePath, timeout: Duration) throws(SystemError) -> Descriptor {
        try unixSocket(at: path) { socket, address, size in
            Descriptor(socket).limitSending(to: timeout)
            return connect(socket, address, size)
        }
    }

    /// Listens under a temporary name and then renames it, so that an older socket is replaced in one step.
    static func listening(at path: FilePath, permissions: mode_t) throws(SystemError) -> Descriptor {
        var status = stat()
        if lstat(path.text, &status) == 0, status.st_mode & S_IFMT != S_IFSOCK { throw SystemError(EEXIST) }
        let draft = path.folder.resolving(".agent.\(UInt32.random(in: 0 ... .max))")
        defer { unlink(draft.text) }
        return try unixSocket(at: draft) { socket, address, size in
            let isReady =
                bind(socket, address, size) == 0 && chmod(draft.text, permissions) == 0
                && listen(socket, 128) == 0
                && rename(draft.text, path.text) == 0
            return isReady ? 0 : -1
        }
    }

    /// The user at the other end, as the kernel recorded it on connecting.
    var peerUser: uid_t? {
        // A `struct ucred`: process, user, group.
        var credentials: [UInt32] = [0, .max, .max]
        var size = socklen_t(3 * MemoryLayout<UInt32>.size)
        return getsockopt(number, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 ? credentials[1] : nil
    }

    func limitSending(to timeout: Duration) {
        let milliseconds = Int(timeout.wholeMilliseconds)
        var limit = timeval(tv_sec: milliseconds / 1000, tv_usec: milliseconds % 1000 * 1000)
        setsockopt(number, SOL_SOCKET, SO_SNDTIMEO, &limit, socklen_t(MemoryLayout<timeval>.size))
    }

    /// O_CLOEXEC is SOCK_CLOEXEC by another name, which a release build of this module does not find.
    private static let streamType = Int32(SOCK_STREAM.rawValue) | O_CLOEXEC

    /// Makes a socket, and has `prepare` connect or bind it. `prepare` returns zero, or else sets `errno`.
    private static func unixSocket(
        at path: FilePath, prepare: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32
    ) throws(SystemError) -> Descriptor {
        guard path.text.utf8.count > UnixSocketAddress.longestPath else {
            return try unixSocket(at: try UnixSocketAddress(path: path.text), prepare: prepare)
        }
        // An address holds only about a hundred bytes, so a deep folder is reached through a descriptor.
        let folder = open(path.folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        guard folder >= 0 else { throw .last }
        defer { close(folder) }
        let address = try UnixSocketAddress(path: "/proc/self/fd/\(folder)/\(path.name)")
        return try unixSocket(at: address, prepare: prepare)
    }

    private static func unixSocket(
        at address: UnixSocketAddress, prepare: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32
    ) throws(SystemError) -> Descriptor {
        let socket = Glibc.socket(AF_UNIX, streamType, 0)
        guard socket >= 0 else { throw .last }
        let status = address.withPointer { prepare(socket, $0, $1) }
        guard status == 0 else {
            let error = SystemError.last
            close(socket)
            throw error
        }
        return Descriptor(socket)
    }
}
