import Support
import TestSupport
import Testing

@Suite struct BalancedPortTests {
    @Test func aTransparentListenerTakesThePortFromTheProxyHeader() async throws {
        try await Lab.run { lab in
            let usual = try lab.origin(script: "respond('443')")
            let other = try lab.origin(script: "respond('8443')")
            let port = try lab.reservePort()
            _ = try lab.gateway(
                listening: "{transparent: \"127.0.0.1:\(port)\", proxy_protocol: [127.0.0.0/8]}",
                """
                hosts:
                  "a.test:443": {connect_to: \(usual.address)}
                  "a.test:8443": {connect_to: \(other.address)}
                """)
            func reached(after header: String) throws -> String {
                let wire = try Wire(port: port)
                try wire.send(header)
                try wire.startTLS(serverName: "a.test", anchors: lab.scratch["ca.pem"])
                return try wire.get("/").body
            }
            #expect(try reached(after: "PROXY TCP4 127.0.0.5 127.0.0.6 40000 8443\r\n") == "8443")
            #expect(try reached(after: "PROXY TCP4 127.0.0.5 127.0.0.6 40000 \(port)\r\n") == "443")
            #expect(try reached(after: "PROXY UNKNOWN\r\n") == "443")
        }
    }
}
