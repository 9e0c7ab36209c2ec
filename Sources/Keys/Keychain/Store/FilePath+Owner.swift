import Glibc
import Support

extension FilePath {
    /// Nil if the file cannot be examined.
    package var owner: (user: uid_t, group: gid_t)? {
        var status = stat()
        return stat(text, &status) == 0 ? (status.st_uid, status.st_gid) : nil
    }

    /// A file that root makes in a service's folder would otherwise be closed to that service.
    package func giveToOwnerOfFolder() {
        if geteuid() == 0, let owner = folder.owner, owner.user != 0 { lchown(text, owner.user, owner.group) }
    }
}
