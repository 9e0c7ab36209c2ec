import Support
import TestSupport
import Testing

@Suite struct ParentProxyTests {
    /// It wants `gw:pw`, and leads every tunnel to `origin`.
    private static func parent(in lab: Lab, to origin: Origin) throws -> Origin {
        try lab.origin(
            nil,
            script: """
                import contextlib, socket, threading
                if field("Proxy-Authorization") != "Basic Z3c6cHc=": respond("who?", 407); close()
                far = socket.create_connection(("127.0.0.1", \(origin.port)))
                send("HTTP/1.1 200 OK\\r\\n\\r\\n")
                def back():
                    with contextlib.suppress(OSError):
                        while data := far.recv(65536): send(data.decode("latin-1"))
                threading.Thread(target=back, daemon=True).start()
                try:
                    while text := receive(): far.sendall(text.encode("latin-1"))
                finally: far.shutdown(socket.SHUT_RDWR)
                """)
    }

    @Test func itIsAskedForTheAddressThatWasChecked() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test", "far.test")))
            let parent = try Self.parent(in: lab, to: origin)
            let via = "url: \"http://\(parent.address)\", user: gw, password: parent/gw"
            for name in ["a", "b", "inner"] { try lab.dns.point("\(name).test", at: "127.0.0.7") }
            let gateway = try lab.gateway(
                secrets: ["parent/gw": "pw\n"], listening: "",
                """
                hosts:
                  "*.test": {via: {\(via)}, private: [127.0.0.7]}
                  inner.test: {private: false}
                  far.test: {via: {\(via), resolve: parent}}
                """)
            try gateway.expectRefusal(gateway.connect("inner.test:443"), 502, .privateAddress)
            #expect(try parent.connections().isEmpty)
            try gateway.expectRefusal(gateway.connect("b.test:443"), 502, .hostnameMismatch)
            #expect(try origin.sawNothing())
            #expect(try gateway.fetch().body == "ok")
            #expect(try gateway.fetch("far.test:443").body == "ok")
            let targets = try parent.requests().map { $0.line.split(separator: " ")[1] }
            #expect(targets == ["127.0.0.7:443", "127.0.0.7:443", "far.test:443"])
            #expect(try origin.requests().allSatisfy { $0["Proxy-Authorization"] == nil })
        }
    }

    @Test func itsRefusalIsExplainedAndNeverBypassed() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let parent = try Self.parent(in: lab, to: origin)
            let gateway = try lab.gateway(
                """
                hosts:
                  "*.test": {connect_to: \(origin.address), via: "http://\(parent.address)"}
                  b.test: {via: {url: "http://\(parent.address)", user: gw, password: parent/missing}}
                """)
            let answer = try gateway.connect()
            #expect(answer.line == "HTTP/1.1 502 parent-refused")
            #expect(answer.body.contains("answered 407"))
            try gateway.expectRefusal(gateway.connect("b.test:443"), 503, .credentialUnavailable)
            #expect(
                try gateway.reload(
                    "hosts: {a.test: {connect_to: \(origin.address), via: \"http://127.0.0.1:\(gateway.port)\"}}"
                ))
            try gateway.expectRefusal(gateway.connect(), 403, .denied)
            #expect(try origin.connections().isEmpty)
        }
    }
}
