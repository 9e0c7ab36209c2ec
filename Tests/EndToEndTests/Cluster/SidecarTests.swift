import Glibc
import Support
import TestSupport
import Testing

extension Lab {
    /// `pingate sidecar`, with its token in the file `token`.
    func sidecar(to gatewayPort: UInt16, token: String, trusting anchors: String = "ca.pem") throws
        -> (process: Subprocess, port: UInt16)
    {
        let port = try reservePort()
        try scratch.write("token", token)
        let options =
            "--listen 127.0.0.1:\(port) --gateway 127.0.0.1:\(gatewayPort) --ca \(anchors) --token-file token"
        let process = keep(
            try Subprocess(
                [Project.binary.text, "sidecar"] + options.split(separator: " ").map(String.init),
                in: scratch.path))
        try process.waitWhileRunning(for: "the sidecar to serve") { process.errors.contains("\"serving\"") }
        return (process, port)
    }
}

struct SidecarTests {
    @Test func itAddsTheTokenThatIsInTheFileNow() async throws {
        try await Lab.run { lab in
            let cluster = try MockCluster(in: lab)
            let pod = try ClusterGateway(in: lab, cluster.settings())
            let sidecar = try lab.sidecar(to: pod.port, token: "\u{FEFF}\(cluster.issuer.token())\r\n")
            let body = String(repeating: "x", count: 3 << 20)
            try lab.scratch.write("upload", body)
            let echo = try pod.gateway.curl(
                "-x127.0.0.1:\(sidecar.port)", "--data-binary", "@upload", "https://a.test/")
            #expect(echo.output == body)

            let wire = try Wire(port: sidecar.port)
            #expect(try pod.get(bearing: "the-applications-own", on: wire).body == "ok")
            try lab.scratch.write("token", cluster.issuer.token(for: "reports:nightly"))
            #expect(
                try pod.gateway.expectRefusal(wire.get("https://a.test/"), 403, .denied).caller == "reports")
            try lab.scratch.write("token", "")
            #expect(
                try Wire(port: sidecar.port).get("https://a.test/").body.contains("does not hold one token"))
            #expect(try pod.origin.requests().count == 2)

            sidecar.process.send(signal: SIGTERM)
            #expect(try sidecar.process.wait().status == 0)
        }
    }

    @Test(arguments: [("127.0.0.1", "other.pem", "--ca"), ("other.test", "root.pem", "tls.names")])
    func anImpostorForTheGatewayGetsNoToken(name: String, anchors: String, fix: String) async throws {
        try await Lab.run { lab in
            try lab.scratch.write("other.pem", Issued.root("Other").certificate.pem)
            let impostor = try lab.origin(.init(serving: lab.root.server(name)))
            let sidecar = try lab.sidecar(to: impostor.port, token: "secret", trusting: anchors)
            let answer = try Wire(port: sidecar.port).get("https://a.test/")
            #expect(answer.line == "HTTP/1.1 502 sidecar-failed")
            #expect(answer.body.contains(fix))
            #expect(try impostor.sawNothing())
        }
    }

    @Test(arguments: [("", "stuck or restarting"), ("HTTP/1.1 400 Bad Request", "name the port")])
    func aFailedHandshakeBlamesThePortOnlyIfItDoesNotSpeakTLS(reply: String, fix: String) async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let script = """
                import socket, sys
                server = socket.create_server(("127.0.0.1", \(port)), reuse_port=True)
                print("listening", file=sys.stderr, flush=True)
                while True:
                    with server.accept()[0] as peer:
                        peer.recv(65536)
                        peer.sendall(b"\(reply)")
                """
            let peer = lab.keep(try Subprocess([Lab.systemPython, "-c", script], in: lab.scratch.path))
            try peer.waitWhileRunning(for: "the peer to listen") { peer.errors.contains("listening") }
            let sidecar = try lab.sidecar(to: port, token: "secret", trusting: "root.pem")
            #expect(try Wire(port: sidecar.port).get("https://a.test/").body.contains(fix))
        }
    }

    @Test(arguments: [
        ("--token-file token --listen 0.0.0.0:0", "beyond loopback"), ("--token-file absent", "absent"),
        ("--token-file root.pem", "does not hold one token"), ("", "needs --gateway"),
    ])
    func itDoesNotStartWithABadOption(options: String, words: String) async throws {
        try await Lab.run { lab in
            try lab.scratch.write("token", "secret")
            let outcome = try lab.command(
                "sidecar --gateway 127.0.0.1:\(lab.reservePort()) --ca root.pem \(options)")
            #expect(outcome.status == 2)
            #expect(outcome.errors.contains(words))
        }
    }

    @Test func runTakesAPasswordOrATokenToAListenerWithTLS() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let issuer = try TokenIssuer("one")
            try lab.scratch.write("keys.json", TokenIssuer.keySet(of: issuer))
            try lab.scratch.write("token", issuer.token())
            try lab.scratch.write("password", "open sesame\n")
            let gateway = try lab.gateway(
                """
                listen: [{proxy: "127.0.0.1:\(lab.reservePort())", tls: true}]
                callers: {billing: {service_account: billing/api}, batch: {password: callers/batch}}
                secrets: {callers/batch: {file: password}}
                kubernetes: {issuer: "\(TokenIssuer.name)", keys: keys.json}
                hosts: {a.test: {connect_to: \(origin.address)}}
                """)
            for login in [["--token-file", "token"], ["--caller", "batch"]] {
                #expect(
                    try gateway.succeed(["run"] + login + ["--", "curl", "-qsS", "https://a.test/"]) == "ok")
            }
            let distrusting = try lab.command("run --token-file token --ca root.pem -- touch started")
            #expect(distrusting.errors.contains("is not trusted"))
            #expect(!lab.scratch["started"].exists)
        }
    }

    @Test func runPresentsACertificateThatMatchesAPrefix() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            try lab.scratch.shell(
                """
                new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name -keyout $name.key -out $name.crt "$@"; }
                leaf() { new $1 -CA corp.crt -CAkey corp.key -addext basicConstraints=CA:FALSE -addext subjectAltName=URI:spiffe://corp/$1/api; }
                new corp; leaf payouts; leaf stranger
                """)
            _ = try lab.gateway(
                listening: "{proxy: \"127.0.0.1:\(lab.reservePort())\", tls: {client_anchors: [corp.crt]}}",
                """
                callers: {payouts: {certificate: "spiffe://corp/payouts/*"}}
                hosts: {a.test: {connect_to: \(origin.address)}}
                """)
            func run(as name: String, _ script: String) throws -> Outcome {
                try lab.scratch.pingate(
                    "run", "--certificate", "\(name).crt", "--key", "\(name).key", "--", "sh", "-c", script)
            }
            #expect(try run(as: "stranger", "curl -qsS https://a.test/").errors.contains("407"))
            // Another user of the machine can find the port, but not the password.
            #expect(
                try run(as: "payouts", "curl -qsS -x ${HTTPS_PROXY#*@} https://a.test/").errors.contains(
                    "407"))
            #expect(try origin.connections().isEmpty)
            let outcome = try run(as: "payouts", "curl -qsS https://a.test/; exit 7")
            #expect(outcome.output == "ok", "\(outcome)")
            #expect(outcome.status == 7)
        }
    }
}
