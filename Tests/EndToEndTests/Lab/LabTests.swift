import TestSupport
import Testing

/// The instruments themselves: "the origin saw nothing" means something only if it can see.
struct LabTests {
    @Test(arguments: ["1.2", "1.3"])
    func anOriginNoticesACertificateThatItRejects(version: String) async throws {
        try await Lab.run { lab in
            let tls = Origin.TLS(serving: try lab.root.server("127.0.0.1"), clientsFrom: lab.root)
            let origin = try lab.origin(tls.only(version))
            let stranger = try Issued.root("Other").issue("stranger", as: .client)
            let curl = ["curl", "--disable", "--cacert", "root.pem", "https://\(origin.address)/"]
            try lab.scratch.run(curl)
            #expect(try origin.sawNothing())
            #expect(try origin.connections().count == 1)
            try lab.scratch.run(curl + ["--cert", lab.file(stranger.chainPEM + stranger.keyPEM)])
            #expect(try !origin.sawNothing())
        }
    }

    @Test func anOriginNoticesASingleByte() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(nil)
            try Wire(port: origin.port).send("G")
            #expect(try !origin.sawNothing())
        }
    }

    @Test func aWireTellsACloseFromACut() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"send("HTTP/1.1 200 OK\r\n\r\nsome"); close() if target == "/whole" else cut()"#)
            let wires = try [Wire(port: origin.port), Wire(port: origin.port)]
            for wire in wires { try wire.startTLS(serverName: "a.test", anchors: lab.scratch["root.pem"]) }
            #expect(try wires[0].get("/whole").body == "some")
            #expect(throws: Wire.Cut.self) { try wires[1].get("/cut") }
            #expect(try origin.connections().map(\.serverName) == ["a.test", "a.test"])
        }
    }

    @Test func nginxLogsWhatItSaw() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
            let wire = try Wire(port: nginx.port)
            try wire.startTLS(serverName: "a.test", anchors: lab.scratch["root.pem"])
            #expect(try wire.get("/").status == 400)
            #expect(try nginx.requests().map(\.serverName) == ["a.test"])
        }
    }
}
