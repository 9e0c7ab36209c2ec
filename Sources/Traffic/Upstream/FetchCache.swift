import EventLoop
import Support
import Trust

/// OCSP responses, CRLs and issuers, for all loops. Whoever asks first fetches; the others wait for that.
final class FetchCache: Sendable {
    typealias Answer = Result<[UInt8], Problem>

    private struct Entry {
        let answer: Answer
        /// By the wall clock, which the dates inside an answer are compared with.
        let fetched: Timestamp
        var expires: Timestamp

        var size: Int { ((try? answer.get().count) ?? 0) + 1024 }

        /// One that was fetched in the future dates from a clock that has since been put right.
        func isFresh(at now: Timestamp) -> Bool { fetched <= now && now < expires }
    }

    private struct State {
        var entries: [Fetch: Entry] = [:]
        var size = 0
    }

    /// Long enough to spare a failing responder a storm, short enough to notice its return.
    private static let failureLifetime = Duration.seconds(5)

    private let state = Guarded(State())
    private let fetching = SingleFlight<Fetch, Answer>()

    /// `fetch` returns the answer, and until when it is fresh if it is worth keeping.
    func answer(to request: Fetch, keepingUpTo sizeLimit: Int, orElse fetch: () async -> (Answer, Timestamp?))
        async -> Answer
    {
        await fetching.run(request) {
            if let entry = state.withLock({ $0.entries[request] }), entry.isFresh(at: .now) {
                return entry.answer
            }
            let (answer, freshUntil) = await fetch()
            let entry = Entry(
                answer: answer, fetched: .now, expires: freshUntil ?? .now + Self.failureLifetime)
            state.withLock { state in
                state.size -= state.entries.removeValue(forKey: request)?.size ?? 0
                if state.size + entry.size > sizeLimit { state = State() }
                state.entries[request] = entry
                state.size += entry.size
            }
            return answer
        }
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

    func removeAll() { state.withLock { $0 = State() } }
}
