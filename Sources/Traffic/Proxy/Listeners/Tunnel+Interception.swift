import Addresses
import EventLoop
import Journal
import Policy
import Support
import TLS
import Telemetry
import Upstream

/// Ends the caller's TLS at the gateway, under a certificate minted for the host.
extension Tunnel {
    /// Returns whether the handshake finished.
    func intercept(_ destination: Destination, speaking protocols: ApplicationProtocols) async throws(Refusal)
        -> Bool
    {
        let leaf = try await leaf(for: destination.endpoint.host, going: destination)
        guard try await agreeOnTLS(to: destination),
            let tls = try? TLSSession(serving: leaf.context, scope: leaf.scope, speaking: protocols)
        else { return false }
        var failure: ChannelEnd?
        do { try await shakeHands(in: tls, showing: leaf, going: destination) } catch { failure = error }
        if let name = tls.serverName(otherThan: destination.endpoint.host) {
            // The mismatch is reported whether or not a request follows, and answered if one does.
            session.standingRefusal = .reported(reportLate(.fronting("SNI", name, in: destination)))
        } else if case .tls(let cause)? = failure {
            reportLate(Self.refusal(for: cause, going: destination))
        }
        guard failure == nil else { return false }
        worker.upstream.meter.count(tls.isResumed ? .callerResumptions : .callerHandshakes)
        return true
    }

    private func shakeHands(in tls: TLSSession, showing leaf: LeafIssuer.Leaf, going destination: Destination)
        async throws(ChannelEnd)
    {
        channel.deadline = worker.loop.now + worker.limits.handshakeTimeout
        channel.start(tls)
        while !tls.isEstablished {
            try await channel.wait { channel.wantsCertificate || tls.isEstablished }
            guard channel.wantsCertificate else { break }
            var shown = leaf
            // A certificate that the caller accepts lets it read the 421 that it is about to get.
            if let other = tls.serverName(otherThan: destination.endpoint.host).flatMap({
                try? HostName(parsing: $0)
            }) {
                shown = (try? await self.leaf(for: other, going: destination)) ?? leaf
            }
            channel.present(shown.certificate, issuers: shown.issuers, key: shown.key)
        }
    }

    private func leaf(for host: HostName, going destination: Destination) async throws(Refusal)
        -> LeafIssuer.Leaf
    {
        do { return try await worker.leaf(for: host) } catch {
            let detail = "The gateway's CA cannot sign: \(error.message)."
            throw .blocked(
                .identityUnavailable, detail, going: destination,
                fix: error.hint ?? "see what `pingate doctor` says")
        }
    }

    private static func refusal(for failure: TLSFailure, going destination: Destination) -> Refusal {
        guard case .alertReceived(let alert) = failure, alert.objectsToCertificate else {
            return .fault(.tlsError, detail: "the TLS handshake with the caller failed: \(failure)")
        }
        let detail =
            "The caller refused the gateway's CA with the TLS alert \(alert), so its trust store needs ca.pem, or the host `mode: passthrough`."
        return .violation(Violation(.caRefused, .reported, detail, going: destination))
    }
}

extension TLSSession {
    fileprivate func serverName(otherThan host: HostName) -> String? {
        serverName.flatMap { host.isNamed(by: $0) ? nil : $0 }
    }
}
