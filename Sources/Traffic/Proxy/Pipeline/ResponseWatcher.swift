import HTTP
import Support
import Upstream

/// Sees the response to one attempt at a request before the caller does, and may change it.
protocol ResponseWatcher: AnyObject {
    /// Whether the watcher might ask for the request to be sent again, so that its body is worth keeping.
    var mayAskToResend: Bool { get }

    /// Returns whether it would have the request sent again in place of this answer. That is done only once,
    /// and only where it is safe.
    func review(_ head: inout ResponseHead, answersResend: Bool) throws(Refusal) -> Bool

    /// Hands on the part of the body that the caller may have now.
    func pass(_ body: Bytes, to next: (Bytes) -> Void)

    /// Hands on whatever of the body it has held back, and returns the trailers.
    func end(trailers: Fields?, to next: (Bytes) -> Void) -> Fields?
}

/// The watchers of one attempt. Each sees what those before it have let through.
struct ResponseWatchers {
    private var all: [any ResponseWatcher] = []

    var isEmpty: Bool { all.isEmpty }
    var mayAskToResend: Bool { all.contains { $0.mayAskToResend } }

    mutating func append(_ watcher: any ResponseWatcher) { all.append(watcher) }

    func review(_ head: inout ResponseHead, answersResend: Bool) throws(Refusal) -> Bool {
        var asksToResend = false
        for watcher in all {
            if try watcher.review(&head, answersResend: answersResend) { asksToResend = true }
        }
        return asksToResend
    }

    func pass(_ body: Bytes, from index: Int = 0, to caller: (Bytes) -> Void) {
        // An empty chunk would end the body.
        guard !body.isEmpty else { return }
        guard index < all.count else { return caller(body) }
        all[index].pass(body) { pass($0, from: index + 1, to: caller) }
    }

    func end(trailers: Fields?, to caller: (Bytes) -> Void) -> Fields? {
        all.indices.reduce(trailers) { trailers, index in
            all[index].end(trailers: trailers) { pass($0, from: index + 1, to: caller) }
        }
    }
}
