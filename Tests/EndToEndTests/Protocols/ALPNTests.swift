import Support
import TestSupport
import Testing

/// `alpn`, on a rule with `protocol: bytes`.
struct ALPNTests {
    @Test func theOriginIsOfferedTheRulesNamesAndTheCallerGetsItsChoice() async throws {
        try await Lab.run { lab in
            var tls = Origin.TLS(serving: try lab.root.server("a.test"))
            tls.protocols = ["http/1.1", "mqtt"]
            let origin = try lab.origin(tls, script: "send('pong'); close()")
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                listening: "{tunnel: \"127.0.0.1:\(port)\", to: \"a.test:443\"}",
                "hosts: {a.test: {connect_to: \(origin.address), protocol: bytes, alpn: [amqp, mqtt]}}")
            let wire = try Wire(port: port)
            try wire.send("PING now\r\n\r\n")
            #expect(try wire.readToEnd() == "pong")

            let caller = try gateway.python(
                #"""
                import socket
                tunnel = socket.create_connection(("127.0.0.1", \#(gateway.port)))
                tunnel.sendall(b"CONNECT a.test:443 HTTP/1.1\r\n\r\n")
                tunnel.recv(1000)
                context.set_alpn_protocols(["amqp", "mqtt"])
                print(context.wrap_socket(tunnel, server_hostname="a.test").selected_alpn_protocol())
                """#)
            #expect(caller.output == "mqtt\n", "\(caller)")

            try gateway.succeed(["probe", "a.test"])
            try waitUntil("the origin's connections to end") {
                try !origin.connections().contains(where: \.isOpen)
            }
            #expect(try origin.connections().map(\.chosenProtocol) == ["mqtt", "mqtt", "mqtt"])
        }
    }

    @Test func anOriginThatTakesNoneOfThemIsExplained() async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            let identity = try lab.file(served.chainPEM + served.keyPEM)
            let server = try OpenSSLServer(in: lab, folder: lab.scratch.path, "-cert \(identity) -alpn mqtt")
            let gateway = try lab.idleGateway()
            try gateway.configure(
                "hosts: {a.test: {connect_to: \(server.address), protocol: bytes, alpn: amqp}}")
            let refused = try lab.scratch.pingate("probe", "a.test")
            #expect(refused.status == 1)
            #expect(refused.errors.contains("`alpn: [NAME]`"), "\(refused)")
            try gateway.configure(
                "hosts: {a.test: {connect_to: \(server.address), protocol: bytes, alpn: mqtt}}")
            try gateway.succeed(["probe", "a.test"])
        }
    }
}
