import Glibc
import Support

/// The Unix sockets at which fleet processes answer key agents. Each is named after its supervisor, since two
/// supervisors run during a hand-over.
package struct StoreSockets: Sendable {
    private static let suffix = ".sock"

    let folder: FilePath

    package init(in state: FilePath) { folder = state.resolving("fleet") }

    /// The socket of this process's supervisor.
    package var ofParent: FilePath { socket(of: getppid()) }

    /// A link to the socket of the supervisor that is serving, for an agent that runs by itself.
    package var serving: FilePath { folder.resolving("serving") }

    /// Points `serving` at the socket of this process, which is a supervisor.
    package func claimServing() throws(Problem) {
        let draft = folder.resolving(".serving.\(getpid())")
        unlink(draft.text)
        guard symlink(socket(of: getpid()).name, draft.text) == 0, rename(draft.text, serving.text) == 0
        else {
            throw Problem(
                "cannot make \(serving): \(SystemError.last)", hint: "its folder must be this user's")
        }
    }

    /// Removes the sockets of supervisors that have ended.
    func removeAbandoned() throws(Problem) {
        for old in try folder.children() {
            guard let supervisor = pid_t(digits: old.name.dropLast(Self.suffix.count)) else { continue }
            if kill(supervisor, 0) != 0, errno == ESRCH { unlink(old.text) }
        }
    }

    private func socket(of supervisor: pid_t) -> FilePath { folder.resolving("\(supervisor)\(Self.suffix)") }
}
