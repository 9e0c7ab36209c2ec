import Support
import Trust

/// OCSP responses, CRLs and issuers, for all loops. Whoever asks first fetches; the others wait for that.
final class FetchCache: Sendable {
    typealias Answer = Result<[UInt8], Problem>

    private struct Entry {
        let answer: Answer
        var expires: Timestamp

        var size: Int { ((try? answer.get().count) ?? 0) + 1024 }
    }

    private struct State {
        var entries: [Fetch: Entry] = [:]
        var size = 0
        var waiting: [Fetch: [UnsafeContinuation<Answer?, Never>]] = [:]
    }

    /// Long enough to spare a failing responder a storm, short enough to notice its return.
    private static let failureLifetime = Duration.seconds(5)

    private let state = Guarded(State())

    /// `fetch` returns the answer, and until when it is fresh if it is worth keeping.
    func answer(to request: Fetch, keepingUpTo sizeLimit: Int, orElse fetch: () async -> (Answer, Timestamp?))
        async -> Answer
    {
        let shared: Answer? = await withUnsafeContinuation { continuation in
            state.withLock { state in
                if let entry = state.entries[request], Timestamp.now < entry.expires {
                    continuation.resume(returning: entry.answer)
                } else if state.waiting[request]?.append(continuation) == nil {
                    state.waiting[request] = []
                    continuation.resume(returning: nil)
                }
            }
        }
        if let shared { return shared }
        let (answer, freshUntil) = await fetch()
        let entry = Entry(answer: answer, expires: freshUntil ?? .now + Self.failureLifetime)
        let waiting = state.withLock { state in
            state.size -= state.entries.removeValue(forKey: request)?.size ?? 0
            if state.size + entry.size > sizeLimit { (state.entries, state.size) = ([:], 0) }
            state.entries[request] = entry
            state.size += entry.size
            return state.waiting.removeValue(forKey: request) ?? []
        }
        for continuation in waiting { continuation.resume(returning: answer) }
        return answer
    }

    func expireSoon(_ requests: [Fetch]) {
        let soon = Timestamp.now + Self.failureLifetime
        state.withLock { state in
            for request in requests {
                if let expires = state.entries[request]?.expires {
                    state.entries[request]?.expires = min(expires, soon)
                }
            }
        }
    }

    func removeAll() { state.withLock { ($0.entries, $0.size) = ([:], 0) } }
}
