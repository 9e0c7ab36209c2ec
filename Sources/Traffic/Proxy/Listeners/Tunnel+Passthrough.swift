import Addresses
import EventLoop
import Support
import TLS
import Upstream

/// Reads the little that TLS leaves in the clear, and lets the rest through unseen.
extension Tunnel {
    /// Returns whether the two connections may be joined. Until then the origin gets only the hello.
    func exchangeHellos(over link: OriginLink, to destination: Destination) async throws(Refusal) -> Bool {
        guard try await agreeOnTLS(to: destination) else { return false }
        guard let hello = await channel.hello(from: .client) else {
            throw .fault(.tlsError, detail: "the caller did not send a whole and well-formed TLS hello")
        }
        let host = destination.endpoint.host
        // An address has no place in an SNI.
        guard hello.serverName.map(host.isNamed) ?? (host.address != nil) else {
            throw .fronting("SNI", hello.serverName, in: destination)
        }
        let origin = link.channel
        let loopGuard = worker.upstream.services.loopGuard
        loopGuard.helloSent(withRandom: hello.random)
        defer { loopGuard.helloAnswered(withRandom: hello.random) }
        origin.write(channel.input.bytes.first(hello.length))
        origin.deadline = worker.loop.now + worker.limits.handshakeTimeout
        guard let version = await origin.hello(from: .server)?.version else {
            // The origin's own alert says more than the gateway could.
            guard origin.input.bytes.first != Alert.firstByte else {
                channel.write(origin.input.bytes.first(Alert.recordLength))
                return false
            }
            throw .fault(
                .tlsError, detail: "\(destination.endpoint) did not answer with a hello of TLS 1.0 or later")
        }
        if let refusal = link.admission.shortfall(of: version, at: link.address) { throw refusal }
        link.overheardVersion = version
        channel.discardInput(hello.length)
        return true
    }
}
