import Addresses
import Support

/// Takes connections from a listening socket, which several loops may share.
package final class Acceptor {
    private let watcher: Watcher
    private let listener: Socket
    private let onAccept: (Socket, SocketAddress) -> Void

    /// `onExhausted` hears that descriptors or memory ran out; accepting then rests briefly.
    package init(
        _ listener: Socket, on loop: EventLoop, onExhausted: @escaping (SystemError) -> Void = { _ in },
        onAccept: @escaping (Socket, SocketAddress) -> Void
    ) throws(SystemError) {
        watcher = try Watcher(listener.descriptor, for: .readable, on: loop)
        self.listener = listener
        self.onAccept = onAccept
        watcher.onReady = { [self] _ in
            do throws(SystemError) {
                // A few at a time: the rest go to whichever loop is least busy.
                try accept(atMost: 4)
            } catch {
                onExhausted(error)
                watcher.watch(.nothing)
                loop.after(.milliseconds(500)) { [self] in watcher.watch(.readable) }
            }
        }
    }

    /// Connections that are already queued are still accepted, since closing the listener would reset them.
    package func stop() {
        try? accept(atMost: 4096)
        watcher.close()
    }

    private func accept(atMost limit: Int) throws(SystemError) {
        for _ in 0..<limit {
            guard let (socket, peer) = try listener.accept() else { return }
            onAccept(socket, peer)
        }
    }
}
