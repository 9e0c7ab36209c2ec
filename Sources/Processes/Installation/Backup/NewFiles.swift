import FoundationEssentials
import Glibc
import Keychain
import Support

/// Puts files in their places without replacing any, and can take them all back.
struct NewFiles {
    /// The files and folders that were made, in that order.
    private(set) var created: [FilePath] = []

    mutating func createFolder(_ folder: FilePath, permissions: mode_t = 0o755) throws(Problem) {
        guard !folder.isFolder else { return }
        if folder.folder != folder { try createFolder(folder.folder) }
        try folder.createFolder(permissions: permissions)
        folder.giveToOwnerOfFolder()
        created.append(folder)
    }

    /// The file appears only when it is whole and on the disk. `ownedLike` is the folder whose owner gets it.
    ///
    /// A file that is there already with the same bytes is no conflict: an earlier restore may have been killed.
    mutating func place(_ source: FilePath, at target: FilePath, ownedLike folder: FilePath? = nil)
        throws(Problem)
    {
        let draft = target.folder.resolving(".\(target.name).restoring")
        unlink(draft.text)
        defer { unlink(draft.text) }
        if target.exists {
            guard FileManager.default.contentsEqual(atPath: source.text, andPath: target.text) else {
                throw Self.inTheWay(target)
            }
            return
        }
        try createFolder(target.folder)
        do { try FileManager.default.copyItem(atPath: source.text, toPath: draft.text) } catch {
            throw Problem(
                "cannot write \(target): \(error)", hint: "check the disk's free space and this user's access"
            )
        }
        if geteuid() == 0, let owner = (folder ?? target.folder).owner, owner.user != 0 {
            lchown(draft.text, owner.user, owner.group)
        }
        // Unlike `rename`, `link` never replaces a file.
        guard draft.synchronize(), link(draft.text, target.text) == 0 else {
            throw Problem("cannot write \(target): \(SystemError.last)")
        }
        created.append(target)
        target.folder.synchronize()
    }

    mutating func undo() {
        for path in created.reversed() { remove(path.text) }
        created = []
    }

    static func inTheWay(_ file: FilePath) -> Problem {
        Problem(
            "\(file) exists already, and `restore` never overwrites",
            hint: "restore into another folder, or move that file away")
    }
}
