import Addresses
import Support
import TestSupport

extension Gateway {
    /// curl through the gateway, trusting its CA. The body is the outcome's `output`.
    @discardableResult
    func curl(_ arguments: String..., trusting anchors: String = "ca.pem") throws -> Outcome {
        let common = ["curl", "--disable", "--silent", "--show-error", "--globoff", "--max-time", "60"]
        return try scratch.run(
            common + ["--proxy", "127.0.0.1:\(port)", "--cacert", anchors] + arguments,
            environment: Lab.peerEnvironment)
    }

    /// Runs Python with the usual proxy variables set, and `context` as Python 3.13 makes it by default.
    func python(_ code: String, trusting anchors: String = "ca.pem") throws -> Outcome {
        let prelude = """
            import ssl, urllib.request
            context = ssl.create_default_context(cafile="\(anchors)")
            context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN

            """
        let proxy = "http://127.0.0.1:\(port)"
        return try scratch.run(
            [Lab.python, "-c", prelude + code],
            environment: Lab.peerEnvironment.merging(["https_proxy": proxy, "http_proxy": proxy]) { $1 })
    }

    /// Fetches a URL with Python's urllib. The body is the outcome's `output`.
    func urlopen(_ url: String, trusting anchors: String = "ca.pem") throws -> Outcome {
        try python(
            "print(urllib.request.urlopen('\(url)', context=context, timeout=60).read().decode(), end='')",
            trusting: anchors)
    }

    /// A plain connection to the proxy listener, optionally from another loopback address.
    func wire(from source: String? = nil) throws -> Wire { try Wire(port: port, from: source) }

    /// The answer to a CONNECT, with its body if it is a refusal.
    func connect(_ target: String = "a.test:443", on wire: Wire? = nil) throws -> Message {
        let wire = try wire ?? self.wire()
        try wire.send("CONNECT \(target) HTTP/1.1\r\nHost: \(target)\r\n\r\n")
        let head = try wire.head()
        return head.status == 200 ? head : try wire.withBody(head)
    }

    /// CONNECT, then TLS. The SNI is the target's name unless `serverName` says otherwise.
    func tunnel(
        _ target: String = "a.test:443", serverName: String? = nil, trusting anchors: String = "ca.pem"
    ) throws -> Wire {
        let wire = try wire()
        let answer = try connect(target, on: wire)
        guard answer.status == 200 else { throw Problem("CONNECT \(target) got \(answer)") }
        try wire.startTLS(
            serverName: serverName ?? Self.serverName(of: target), anchors: scratch[anchors])
        return wire
    }

    /// The refusal of a CONNECT, or else the answer to `GET /` inside the tunnel.
    func fetch(_ target: String = "a.test:443", from source: String? = nil) throws -> Message {
        let wire = try wire(from: source)
        let answer = try connect(target, on: wire)
        guard answer.status == 200 else { return answer }
        try wire.startTLS(serverName: Self.serverName(of: target), anchors: scratch["ca.pem"])
        return try wire.get("/", host: target)
    }

    private static func serverName(of target: String) throws -> String? {
        let host = try Endpoint(parsing: target).host
        return host.address == nil ? host.text : nil
    }
}
