import Addresses
import EventLoop
import HTTP
import PKI
import Support
import TLS
import Trust

struct DemoURL: CustomStringConvertible {
    var scheme = Scheme.https
    let host: String
    let path: String

    var description: String { "\(scheme == .https ? "https" : "http")://\(host)\(path)" }
}

/// Stands in for a service: an HTTP client that knows only the proxy's address and its CA.
struct DemoCaller {
    private let proxy: SocketAddress
    private let source: IPAddress?
    private let requirements: TrustRequirements
    private let loop: EventLoop

    init(proxy: SocketAddress, trusting anchors: [Certificate], from source: IPAddress? = nil)
        throws(SystemError)
    {
        self.source = source
        self.proxy = proxy
        requirements = TrustRequirements(anchors: [CertificatePool(anchors)])
        loop = try EventLoop()
    }

    /// The status is the code and its reason phrase.
    func get(_ url: DemoURL) throws -> (status: String, body: String) {
        var outcome: Result<String, any Error> = .success("")
        loop.run {
            do { outcome = .success(try await exchange(url)) } catch { outcome = .failure(error) }
        }
        let parts = try outcome.get().split(separator: "\r\n\r\n", maxSplits: 1)
        let statusLine = parts.first?.prefix { $0 != "\r\n" } ?? ""
        return (statusLine.drop { $0 != " " }.trimmed, parts.dropFirst().joined())
    }

    private func exchange(_ url: DemoURL) async throws -> String {
        let host = try HostName(parsing: url.host)
        let socket = try await loop.dial([proxy], from: source, timeout: .seconds(10)).socket
        let channel = try Channel(socket, on: loop)
        defer { channel.close() }
        channel.deadline = loop.now + .seconds(30)
        func send(_ line: String) {
            channel.output.append(text: "\(line) HTTP/1.1\r\nHost: \(host)\r\nConnection: close\r\n\r\n")
            channel.flushSoon()
        }
        var received: String { String(decoding: channel.input.bytes, as: UTF8.self) }

        if url.scheme == .http {
            send("GET \(url)")
        } else {
            send("CONNECT \(host):443")
            try await channel.wait { received.contains("\r\n\r\n") }
            if received.hasPrefix("HTTP/1.1 200") {
                channel.discardInput(channel.input.count)
                try await secure(channel, to: host)
                send("GET \(url.path)")
            }
        }
        try await channel.wait { channel.end != nil }
        return received
    }

    private func secure(_ channel: Channel, to host: HostName) async throws {
        let offer = TLSOffer(
            minimumVersion: .tls12, requiresForwardSecrecy: true, allowsWeakSignatures: false,
            allowsRenegotiation: false)
        let session = try TLSSession(to: host, using: .client(offering: offer))
        channel.start(session)
        try await channel.wait { session.isEstablished }
        let verdict = evaluate(Evidence(chain: session.peerChain), for: host, against: requirements, at: .now)
        guard case .trusted = verdict else {
            throw Problem("the gateway's certificate for \(host) does not lead to its ca.pem")
        }
    }
}
