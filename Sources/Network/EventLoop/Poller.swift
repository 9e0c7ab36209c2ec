import CLinux
import Glibc
import Support

/// A loop's epoll set. Descriptors are level-triggered, so an event that is not dealt with comes again.
final class Poller {
    /// Enough to share out the cost of waking, and few enough that the first does not wait long for the last.
    private static let batch = 64
    private static let wakeUpTag = UInt64.max

    /// An eventfd, by which another thread ends a wait.
    let wakeUp: Int32

    private let set: Int32
    private let events = UnsafeMutablePointer<epoll_event>.allocate(capacity: batch)
    /// Indexed by descriptor.
    private var watchers: [Watcher?] = []
    private var lastSerial: UInt32 = 0

    init() throws(SystemError) {
        set = linux_make_poller()
        wakeUp = linux_make_bell()
        // Edge-triggered, so that it never has to be read.
        guard set >= 0, wakeUp >= 0,
            linux_watch(set, EPOLL_CTL_ADD, wakeUp, linux_readable | linux_on_edge, Self.wakeUpTag) == 0
        else { throw .last }
    }

    /// Tells an event for a closed descriptor from one for the next that gets its number.
    func makeSerial() -> UInt32 {
        lastSerial &+= 1
        return lastSerial
    }

    func add(_ watcher: Watcher) throws(SystemError) {
        guard control(EPOLL_CTL_ADD, watcher) else { throw .last }
        let missing = Int(watcher.descriptor) + 1 - watchers.count
        if missing > 0 { watchers += repeatElement(nil, count: missing) }
        watchers[Int(watcher.descriptor)] = watcher
    }

    func update(_ watcher: Watcher) { control(EPOLL_CTL_MOD, watcher) }

    func remove(_ watcher: Watcher) {
        control(EPOLL_CTL_DEL, watcher)
        watchers[Int(watcher.descriptor)] = nil
    }

    /// Returns how many events there are to `deliver`.
    func wait(milliseconds: Int32) -> Int {
        max(Int(epoll_wait(set, events, Int32(Self.batch), milliseconds)), 0)
    }

    func deliver(event index: Int) {
        let flags = events[index].events
        let tag = events[index].data.u64
        guard tag != Self.wakeUpTag, let watcher = watchers[Int(tag & 0xFFFF_FFFF)],
            watcher.serial == tag >> 32
        else { return }
        // An error or a hang-up counts as ready, so that the next read or write finds out what went wrong.
        watcher.fire(
            Readiness(
                reads: flags & (linux_readable | linux_ended) != 0,
                writes: flags & (linux_writable | linux_ended) != 0))
    }

    @discardableResult
    private func control(_ operation: Int32, _ watcher: Watcher) -> Bool {
        let flags =
            (watcher.interest.reads ? linux_readable : 0) | (watcher.interest.writes ? linux_writable : 0)
        let tag = UInt64(watcher.serial) << 32 | UInt64(watcher.descriptor)
        // epoll reports a hang-up even when nothing is asked for. One-shot keeps it from doing so on every turn.
        return linux_watch(set, operation, watcher.descriptor, flags == 0 ? linux_once : flags, tag) == 0
    }
}
