import Support

package struct Readiness: Sendable {
    package let reads: Bool
    package let writes: Bool

    package init(reads: Bool, writes: Bool) {
        self.reads = reads
        self.writes = writes
    }

    package static var readable: Readiness { Readiness(reads: true, writes: false) }
    package static var writable: Readiness { Readiness(reads: false, writes: true) }
    package static var nothing: Readiness { Readiness(reads: false, writes: false) }

    package var isEmpty: Bool { !reads && !writes }
}

/// Reports when a descriptor is ready. It lives until `close`, which must come before the descriptor's.
package final class Watcher {
    package var onReady: ((Readiness) -> Void)?

    let descriptor: Int32
    let serial: UInt32
    private(set) var interest: Readiness
    private let poller: Poller
    private var isClosed = false

    package init(_ descriptor: Int32, for interest: Readiness, on loop: EventLoop) throws(SystemError) {
        loop.assertOnLoop()
        self.descriptor = descriptor
        self.interest = interest
        poller = loop.poller
        serial = loop.poller.makeSerial()
        try poller.add(self)
    }

    package func watch(_ new: Readiness) {
        guard new.reads != interest.reads || new.writes != interest.writes, !isClosed else { return }
        interest = new
        poller.update(self)
    }

    package func close() {
        guard !isClosed else { return }
        isClosed = true
        onReady = nil
        poller.remove(self)
    }

    func fire(_ ready: Readiness) {
        let wanted = Readiness(reads: ready.reads && interest.reads, writes: ready.writes && interest.writes)
        if !wanted.isEmpty { onReady?(wanted) }
    }
}
