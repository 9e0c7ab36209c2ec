import CSQLite
import Glibc
import Support

extension Database {
    /// The error for stored data that makes no sense.
    package func damage(_ reason: String) -> Problem {
        Problem("the \(schema.name) \(file) is damaged: \(reason)", hint: "restore it from a backup")
    }

    /// Explains the connection's last failure.
    func failure() -> Problem {
        let subject = "the \(schema.name) \(file)"
        let reason = String(cString: sqlite3_errmsg(connection))
        let cause = SystemError(sqlite3_system_errno(connection))
        let status = sqlite3_errcode(connection) & 0xFF
        // Unless this failure came from a system call, `cause` is left over from an earlier one.
        let isSystemError = [SQLITE_IOERR, SQLITE_CANTOPEN].contains(status) && cause.code != 0
        if status == SQLITE_FULL || (isSystemError && [ENOSPC, EDQUOT, EFBIG].contains(cause.code)) {
            return Problem(
                "cannot write \(subject): the disk is full",
                hint: "free some disk space; what was stored before is intact")
        }
        switch status {
        case SQLITE_CORRUPT, SQLITE_NOTADB:
            return damage(reason)
        case SQLITE_BUSY, SQLITE_LOCKED:
            return Problem("\(subject) is busy", hint: "try again when the process that holds it has done")
        case SQLITE_CANTOPEN, SQLITE_READONLY, SQLITE_PERM:
            return Problem(
                "cannot use \(subject): \(isSystemError ? cause.description : reason)",
                hint: "run as its owner, who must be able to write to \(file.folder)")
        default:
            return Problem("cannot use \(subject): \(reason)" + (isSystemError ? " (\(cause))" : ""))
        }
    }
}
