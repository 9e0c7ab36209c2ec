import Support
import TestSupport

extension Lab {
    /// Makes the folder `etc`, and returns the start of a command for which that folder is /etc.
    func withOwnEtc() throws -> [String] {
        try scratch.write("etc/nsswitch.conf", "hosts: files\n")
        try scratch.shell("cp /etc/ld.so.cache /etc/passwd etc")
        let script = "mount --bind '\(scratch["etc"])' /etc && exec \"$@\""
        return ["unshare", "-rm", "sh", "-c", script, "sh"]
    }
}
