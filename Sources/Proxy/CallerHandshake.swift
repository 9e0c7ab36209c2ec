import Addresses
import EventLoop
import HTTP
import Journal
import Policy
import Support
import TLS
import Upstream

/// From a CONNECT to a TLS connection with the caller: judge the origin, answer, and shake hands.
struct CallerHandshake {
    private let channel: Channel
    private let destination: Destination
    private let client: SocketAddress
    private let worker: Worker

    init(_ channel: Channel, to destination: Destination, from client: SocketAddress, worker: Worker) {
        self.channel = channel
        self.destination = destination
        self.client = client
        self.worker = worker
    }

    /// Returns whether the tunnel is ready for requests.
    func run() async throws(Rejection) -> Bool {
        let leaf: Mint.Leaf
        do {
            try await worker.upstream.ensureReady(destination, for: client)
            leaf = try await self.leaf(for: destination.endpoint.host)
        } catch {
            throw .refused(error)
        }
        channel.output.append("HTTP/1.1 200 Connection established\r\n\r\n")
        channel.flushSoon()
        channel.deadline = worker.loop.now + worker.limits.headerTimeout
        guard (try? await channel.wait { !channel.input.isEmpty }) != nil else { return false }
        guard channel.input.bytes.first == 0x16 else {
            let violation = violation(
                .cleartext, .blocked,
                "The tunnel to \(destination.endpoint) carried something other than TLS.")
            throw .refused(
                .violation(
                    violation, fix: "use https://, or send an http:// request to the proxy without CONNECT"))
        }
        guard let session = try? TLSSession(serving: leaf.context, scope: leaf.scope) else { return false }
        var failure: ChannelEnd?
        do { try await shakeHands(in: session, showing: leaf) } catch { failure = error }
        if let name = foreignServerName(in: session) {
            await refuse(foreignServerName: name)
            return false
        }
        if let failure { report(failure) }
        return failure == nil
    }

    /// It is recorded whether or not a request follows, and answered if one does.
    private func refuse(foreignServerName name: String) async {
        let refusal = Targeting.fronting("SNI", name, in: destination)
        let response = worker.record(refusal, for: client, going: destination.endpoint)
        guard (try? await channel.wait { !channel.input.isEmpty }) != nil else { return }
        response.write(to: &channel.output, answering: nil)
    }

    private func shakeHands(in session: TLSSession, showing leaf: Mint.Leaf) async throws(ChannelEnd) {
        channel.deadline = worker.loop.now + worker.limits.handshakeTimeout
        channel.start(session)
        while !session.isEstablished {
            try await channel.wait { channel.wantsCertificate || session.isEstablished }
            guard channel.wantsCertificate else { break }
            var shown = leaf
            // A certificate that the caller accepts lets it read the 421 that it is about to get.
            if let other = foreignServerName(in: session).flatMap({ try? HostName(parsing: $0) }) {
                shown = (try? await self.leaf(for: other)) ?? leaf
            }
            channel.present(shown.certificate, issuers: shown.issuers, key: shown.key)
        }
    }

    private func foreignServerName(in session: TLSSession) -> String? {
        let host = destination.endpoint.host
        guard let name = session.serverName, name != host.text else { return nil }
        return (try? HostName(parsing: name)) == host ? nil : name
    }

    private func leaf(for host: HostName) async throws(Refusal) -> Mint.Leaf {
        do { return try await worker.mint.leaf(for: host) } catch {
            let violation = violation(
                .identityUnavailable, .blocked, "The gateway's CA cannot sign: \(error.message).")
            throw .violation(violation, fix: error.hint ?? "see what `pingate doctor` says")
        }
    }

    private func report(_ end: ChannelEnd) {
        guard case .tls(let failure) = end else { return }
        guard case .alertReceived(let alert) = failure, alert.objectsToCertificate else {
            let fault = Refusal.fault(
                .tlsError, detail: "the TLS handshake with the caller failed: \(failure)")
            worker.record(fault, for: client, going: destination.endpoint)
            return
        }
        let violation = violation(
            .caRefused, .reported,
            "The caller refused the gateway's CA with the TLS alert \(alert), so its trust store needs ca.pem."
        )
        worker.record(.violation(violation, fix: ""), for: client, going: destination.endpoint)
    }

    private func violation(_ kind: ViolationKind, _ action: Violation.Action, _ detail: String) -> Violation {
        Violation(kind, action, detail, going: destination)
    }
}
