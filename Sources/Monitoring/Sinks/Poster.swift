import EventLoop
import HTTP
import KeySource
import PKI
import Policy
import Support
import Upstream

/// Posts JSON under the gateway's own rules: the same trust, pins and address guard as a caller's request.
struct Poster {
    /// The statuses that reject the body itself, so that a retry cannot help. After any other failure, the
    /// receiver may recover.
    private static let finalStatuses = [400, 413, 422]

    let upstream: Upstream
    let secrets: any SecretSource

    /// Returns the body of the receiver's answer.
    @discardableResult
    func post(_ body: JSON, to receiver: MonitoringSettings.Receiver) async throws(DeliveryFailure) -> [UInt8]
    {
        let answer: (head: ResponseHead, body: [UInt8])
        do throws(Problem) {
            var request = try OwnRequest(
                url: receiver.url.text, body: ("application/json", Array(body.text.utf8)),
                fields: try await fields(for: receiver))
            request.carriesSecret = receiver.token != nil
            answer = try await upstream.send(
                request, as: .gateway(identity: nil), sizeLimit: 1 << 20, timeout: .seconds(15)
            )
        } catch {
            throw DeliveryFailure(
                problem: Problem("cannot post to \(receiver.url.endpoint): \(error)", hint: error.hint))
        }
        let status = answer.head.status
        if (200..<300).contains(status) { return answer.body }
        throw DeliveryFailure(
            problem: Problem(
                "\(receiver.url.endpoint) answered \(status)",
                hint: "check the URL and the token; no redirect is followed"),
            retry: Self.retry(after: answer.head))
    }

    private static func retry(after head: ResponseHead) -> DeliveryFailure.Retry {
        if finalStatuses.contains(head.status) { return .never }
        let wait = head.fields.value(named: "Retry-After").flatMap { Duration(retryAfter: $0, at: .now) }
        return wait.map { .after($0) } ?? .soon
    }

    private func fields(for receiver: MonitoringSettings.Receiver) async throws(Problem) -> [(
        name: String, value: String
    )] {
        guard let name = receiver.token else { return [] }
        let stored = try await WorkerPool.waiting.run { [secrets] () throws(Problem) in
            try secrets.secret(named: name)
        }
        let token = String(decoding: [UInt8](storedToken: stored), as: UTF8.self)
        guard !token.isEmpty, token.utf8.allSatisfy({ $0 >= 0x20 && $0 < 0x7F }) else {
            throw Problem(
                "the keychain item \(name.quoted) cannot go in a header",
                hint: "store one line of printable ASCII")
        }
        return [(receiver.header, receiver.prefix + token)]
    }
}
