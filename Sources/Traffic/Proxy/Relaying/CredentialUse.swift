import Addresses
import Credentials
import HTTP
import Support
import Upstream

/// One attempt at a request that carries a credential. It stands between the origin and the exchange,
/// to answer a 401 with a new token and to keep the secret out of the response.
final class CredentialUse: ResponseReceiver {
    private let credential: PreparedCredential
    private let exchange: Exchange
    private let endpoint: Endpoint
    private var redactor: Redactor?

    init(_ credential: PreparedCredential, for exchange: Exchange, to endpoint: Endpoint) {
        (self.credential, self.exchange, self.endpoint) = (credential, exchange, endpoint)
        redactor = credential.redactions.isEmpty ? nil : Redactor(hiding: credential.redactions)
    }

    func receive(_ head: ResponseHead) {
        if head.status == 401 {
            if !exchange.isReplay, credential.replace(), exchange.replay() { return }
        } else if !head.isInterim {
            credential.noteAcceptance()
        }
        guard redactor == nil || !head.hasEncodedBody else {
            let detail =
                "\(endpoint) compressed its response unasked, so the secret cannot be redacted from it"
            return exchange.fail(.refused(.fault(.badResponse, detail: detail)))
        }
        exchange.receive(masking(head))
    }

    func receive(body: Bytes) {
        guard let passed = redactor?.pass(body) else { return exchange.receive(body: body) }
        forward(passed)
    }

    func receiveEnd(trailers: Fields?) {
        guard let redactor else { return exchange.receiveEnd(trailers: trailers) }
        forward(redactor.remainder)
        exchange.receiveEnd(trailers: trailers?.masked(by: redactor.masking))
    }

    func receive(switching head: ResponseHead, on link: OriginLink) {
        credential.noteAcceptance()
        exchange.receive(switching: masking(head), on: link)
    }

    func originFailed(_ refusal: Refusal, fate: RequestFate) { exchange.originFailed(refusal, fate: fate) }
    func originWritabilityChanged(_ isWritable: Bool) { exchange.originWritabilityChanged(isWritable) }

    private func masking(_ head: ResponseHead) -> ResponseHead {
        redactor.map { head.masked(by: $0.masking) } ?? head
    }

    /// An empty chunk would end the body.
    private func forward(_ body: [UInt8]) {
        if !body.isEmpty { body.withUnsafeBytes(exchange.receive(body:)) }
    }
}

extension CallerSession {
    /// A stream to the origin, and the credential that the same rules call for.
    func stream(for head: RequestHead, to destination: Destination, needs: RequestNeeds) async throws(Refusal)
        -> (stream: any OriginStream, credential: PreparedCredential?)
    {
        let upstream = worker.upstream
        while true {
            let admission = try await upstream.plan(for: destination).admission
            let (rules, credentials) = (upstream.configuration.rules, upstream.configuration.credentials)
            var prepared: PreparedCredential?
            if let credential = admission.rule.credential.flatMap({ credentials[$0] }) {
                prepared = try await worker.vault.prepare(
                    credential, for: head, under: admission, through: upstream)
            }
            var needs = needs
            needs.headerListSize += prepared.map { $0.field.name.utf8.count + $0.field.value.count } ?? 0
            let stream = try await upstream.stream(to: destination, for: requester, needs: needs)
            if prepared == nil, stream.link.admission.rule.credential == nil { return (stream, nil) }
            if rules === upstream.configuration.rules, stream.link.mayCarrySecret {
                return (stream, prepared)
            }
            stream.release()
            guard rules !== upstream.configuration.rules else {
                throw admission.unavailable(
                    Problem(
                        "the connection to \(admission.endpoint) misses its report-only pins",
                        hint: "add the host's key to its pins; `pingate probe \(admission.endpoint)` shows it"
                    ))
            }
        }
    }
}

extension RequestHead {
    /// Whether the caller has said that sending it twice does no more than sending it once.
    var isIdempotent: Bool {
        method == .idempotent || method == .head || fields.value(named: "Idempotency-Key")?.isEmpty == false
    }
}
