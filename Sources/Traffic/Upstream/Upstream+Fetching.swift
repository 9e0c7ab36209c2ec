import Addresses
import EventLoop
import HTTP
import Support
import Trust

extension Upstream {
    /// For one fetch, from the look-up to the last byte.
    private static let fetchTimeout = Duration.seconds(5)

    /// All at once, so that one slow responder does not add to another.
    func fetchAll(_ fetches: [Fetch]) async -> [Fetch: FetchCache.Answer] {
        var answers: [Fetch: FetchCache.Answer] = [:]
        await loop.forEach(fetches, atOnce: fetches.count) { [self] fetch in
            let answer = await services.fetches.answer(
                to: fetch, keepingUpTo: configuration.limits.fetchCacheBytes
            ) { await download(fetch) }
            answers[fetch] = answer
        }
        return answers
    }

    private func download(_ fetch: Fetch) async -> (FetchCache.Answer, Timestamp?) {
        do {
            let request = try OwnRequest(
                url: fetch.url, body: fetch.body.map { (type: "application/ocsp-request", bytes: $0) })
            let response = try await send(
                request, as: .fetch, sizeLimit: fetch.sizeLimit, timeout: Self.fetchTimeout)
            guard response.head.status == 200 else {
                let note =
                    (300..<400).contains(response.head.status) ? ", and redirects are not followed" : ""
                return (.failure(Problem("the server answered \(response.head.status)\(note)")), nil)
            }
            let body = response.body
            return (.success(body), await WorkerPool.computing.run { fetch.freshUntil(body, now: .now) })
        } catch {
            return (.failure(error), nil)
        }
    }
}
