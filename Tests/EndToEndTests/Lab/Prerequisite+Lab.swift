import Support
import TestSupport

extension Prerequisite {
    static let ipv6 = Prerequisite("the address ::1", if: Lab.hasIPv6)
    static let softHSM = Prerequisite("SoftHSM", if: Lab.softHSM != nil)
    static let chromium = Prerequisite("Chromium", if: FilePath("/usr/bin/chromium").exists)
    static let mountNamespace = Prerequisite(
        "a mount namespace", if: succeeds("unshare -rm mount -t tmpfs tmpfs ."))
    static let networkNamespace = Prerequisite(
        "a network namespace", if: succeeds("unshare -rn ip link set lo up"))
    static let processNamespace = Prerequisite(
        "a process namespace", if: succeeds("unshare -r --pid --fork --mount-proc true"))
    static let nftables = Prerequisite(
        "nftables in a network namespace", if: succeeds("unshare -rn nft add table ip trial"))

    private static func succeeds(_ command: String) -> Bool {
        (try? Scratch().shell("PATH=$PATH:/usr/sbin \(command)")) != nil
    }
}
