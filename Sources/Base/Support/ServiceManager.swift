import Glibc

/// systemd's notification protocol. Without `NOTIFY_SOCKET` it does nothing.
package enum ServiceManager {
    package enum Notice {
        case ready, stopping
        /// The heartbeat that a unit with `WatchdogSec` must keep sending.
        case alive
        /// What `systemctl status` shows.
        case status(String)
        case mainProcess(pid_t)

        fileprivate var text: String {
            switch self {
            case .ready: "READY=1"
            case .alive: "WATCHDOG=1"
            case .stopping: "STOPPING=1"
            case .mainProcess(let id): "MAINPID=\(id)"
            case .status(let text): "STATUS=" + String(text.printable.unicodeScalars.prefix(900))
            }
        }
    }

    package static func notify(_ notice: Notice) {
        guard let name = environmentVariable("NOTIFY_SOCKET"), let address = try? address(named: name) else {
            return
        }
        let sender = socket(AF_UNIX, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue), 0)
        guard sender >= 0 else { return }
        defer { close(sender) }
        // A busy manager is waited for, but not for so long that signals go unanswered.
        var limit = timeval(tv_sec: 5, tv_usec: 0)
        setsockopt(sender, SOL_SOCKET, SO_SNDTIMEO, &limit, socklen_t(MemoryLayout<timeval>.size))
        let text = notice.text
        _ = address.withPointer { sendto(sender, text, text.utf8.count, 0, $0, $1) }
    }

    private static func address(named name: String) throws(SystemError) -> UnixSocketAddress {
        guard name.hasPrefix("@") else { return try UnixSocketAddress(path: name) }
        return try UnixSocketAddress(abstractName: String(name.dropFirst()))
    }
}
