import Addresses
import EventLoop
import Policy
import Support
import TLS

/// A listener, bound and ready for any loop.
struct BoundListener: Sendable {
    let listener: Listener
    let socket: Socket
    /// For a listener with TLS.
    let context: TLSContext?

    init(_ listener: Listener, on socket: Socket) throws(Problem) {
        self.listener = listener
        self.socket = socket
        guard let anchors = listener.tls?.clientAnchors else {
            context = nil
            return
        }
        do { context = try .server(requiringClientsFrom: anchors, ifAny: true) } catch {
            throw Problem("cannot set up TLS on \(listener.address): \(error)", at: listener.place)
        }
    }

    /// Whether a request is the first thing that a caller sends.
    var isPlainProxy: Bool { listener.kind == .proxy && context == nil && listener.balancers.isEmpty }
}
