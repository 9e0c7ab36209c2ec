import Addresses
import EventLoop
import Support
import TLS
import Upstream

/// Reads the little that TLS leaves in the clear, and lets the rest through unseen.
extension Tunnel {
    /// Returns whether the two connections may be joined. Until then an origin gets only the hello, so
    /// `link` can be replaced with one to the next endpoint.
    func exchangeHellos(over link: inout OriginLink, to destination: Destination) async throws(Refusal)
        -> Bool
    {
        guard try await agreeOnTLS(to: destination) else { return false }
        guard let hello = await channel.hello(from: .client) else {
            throw .fault(.tlsError, detail: "the caller did not send a whole and well-formed TLS hello")
        }
        let host = destination.endpoint.host
        // An address has no place in an SNI.
        guard hello.serverName.map(host.isNamed) ?? (host.address != nil) else {
            throw .fronting("SNI", hello.serverName, in: destination)
        }
        let loopGuard = worker.upstream.services.loopGuard
        loopGuard.helloSent(withRandom: hello.random)
        defer { loopGuard.helloAnswered(withRandom: hello.random) }
        let bytes = Array(channel.input.bytes.first(hello.length))
        link = try await worker.upstream.pass(hello: bytes, over: link) { originAlert = originAlert ?? $0 }
        channel.discardInput(hello.length)
        return true
    }
}
