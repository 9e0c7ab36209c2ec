import Foundation
import Support
import TestSupport
import Testing

@Suite struct CallerTests {
    private static let passwords = ["callers/x": "open sesame\n", "callers/y": "a:b"]
    private static let callers = "callers: {x: {password: callers/x}, y: {password: callers/y}}\n"

    @Test func aPasswordIsAskedForCheckedAndNeverSentOn() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                secrets: Self.passwords, listening: "",
                Self.callers + "hosts: {a.test: {connect_to: \(origin.address)}}")
            let challenge = try gateway.connect()
            try gateway.expectRefusal(challenge, 407, .callerUnknown)
            #expect(challenge["Proxy-Authenticate"] == "Basic realm=\"pingate\"")
            for wrong in ["x:a:b", "x:open sesam", "x:", "z:open sesame", "z:"] {
                try gateway.expectRefusal(gateway.connect(as: wrong), 407, .callerUnknown)
            }
            #expect(try origin.connections().isEmpty)
            #expect(!gateway.logText.contains("sesam"))
            #expect(try gateway.curl("--proxy-anyauth", "-Ux:open sesame", "https://a.test/").output == "ok")

            let wire = try gateway.wire()
            let request = "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n"
            #expect(try wire.exchange(request + "Proxy-Authorization: Basic eTphOmI=\r\n\r\n").body == "ok")
            #expect(try wire.exchange(request + "\r\n").status == 407)
            #expect(try origin.requests().map { $0["Proxy-Authorization"] } == [nil, nil])

            try lab.scratch.pingate("keychain", "set", "callers/y", input: Array("new".utf8))
            try waitUntil("the old password to stop working") {
                try gateway.connect(as: "y:a:b").status == 407
            }
            #expect(try gateway.connect(as: "y:new").status == 200)
        }
    }

    @Test func eitherPasswordWillDoUntilOneIsDeleted() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                secrets: ["callers/old": "one", "callers/new": "two"], listening: "",
                "callers: {x: {password: [callers/old, callers/new]}}\nhosts: {a.test: {connect_to: \(origin.address)}}"
            )
            #expect(try gateway.connect(as: "x:three").status == 407)
            #expect(try origin.connections().isEmpty)
            #expect(try gateway.connect(as: "x:one").status == 200)
            #expect(try gateway.connect(as: "x:two").status == 200)
            try gateway.succeed(["keychain", "delete", "callers/old"])
            try waitUntil("the old password to stop working") {
                try gateway.connect(as: "x:one").status == 407
            }
            #expect(
                try gateway.succeed(["run", "--caller", "x", "--", "curl", "-qsS", "https://a.test/"]) == "ok"
            )
        }
    }

    /// The connection to the origin could carry both callers' requests at once.
    @Test func eachCallerGetsItsOwnIdentity() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let nginx = try lab.nginx(
                serving: lab.root.server("a.test"), clientsFrom: lab.root,
                "listen 127.0.0.1:\(port) ssl http2;")
            let gateway = try lab.gateway(
                identities: [
                    "a": lab.root.issue("for x", as: .client), "b": lab.root.issue("for y", as: .client),
                ],
                secrets: Self.passwords, listening: "",
                Self.callers + "hosts: {a.test: {connect_to: \"127.0.0.1:\(port)\", identity: {x: a, y: b}}}")
            let wire = try gateway.wire()
            for login in ["x:open sesame", "y:a:b", "x:open sesame", "y:a:b"] {
                let field = "Proxy-Authorization: Basic \(Array(login.utf8).base64)"
                let answer = try wire.exchange(
                    "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\(field)\r\n\r\n")
                #expect(answer.body == "hello CN=for \(login.prefix(1))")
            }
            #expect(try Set(nginx.requests().map(\.connection)).count == 2)
        }
    }

    @Test(arguments: ["intercept", "passthrough"]) func aCallerReachesOnlyItsOwnHosts(mode: String)
        async throws
    {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                secrets: Self.passwords, listening: "",
                Self.callers + "hosts: {a.test: {connect_to: \(origin.address), mode: \(mode), callers: [y]}}"
            )
            #expect(
                try gateway.expectRefusal(gateway.connect(as: "x:open sesame"), 403, .denied).caller == "x")
            #expect(try origin.connections().isEmpty)
            #expect(try gateway.connect(as: "y:a:b").status == 200)
        }
    }

    @Test func onlyTheJournalNamesTheCallersThatAHostAdmits() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                """
                callers: {batch: {networks: [127.0.0.1]}, payouts: {networks: [10.1.0.0/16]}}
                hosts: {a.test: {connect_to: \(origin.address), callers: [payouts]}}
                """)
            let answer = try gateway.connect()
            try gateway.expectRefusal(answer, 403, .denied)
            #expect(!answer.body.contains("payouts"))
            #expect(!answer.fields.joined().contains("payouts"))
            #expect(try gateway.succeed(["violations", "--json"]).contains("`callers: [payouts, batch]`"))
            #expect(try origin.connections().isEmpty)
        }
    }

    @Test(arguments: ["corp", "issuing", "payouts"])
    func aCertificateThatAnyFileDistrustsLetsNoCallerIn(distrusted: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let open = try lab.reservePort()
            let closed = try lab.reservePort()
            try lab.scratch.shell(
                """
                new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name -keyout $name.key -out $name.crt "$@"; }
                new corp; new issuing -CA corp.crt -CAkey corp.key
                new payouts -CA issuing.crt -CAkey issuing.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:payouts.corp
                cat payouts.crt issuing.crt > chain.crt
                openssl x509 -in \(distrusted).crt -addreject clientAuth -out no-clients.crt
                openssl x509 -in \(distrusted).crt -addreject serverAuth -addtrust clientAuth -out no-servers.crt
                """)
            let gateway = try lab.gateway(
                listening: """
                    {proxy: "127.0.0.1:\(open)", tls: {client_anchors: [corp.crt, no-servers.crt]}}, \
                    {proxy: "127.0.0.1:\(closed)", tls: {client_anchors: [corp.crt, no-clients.crt]}}
                    """,
                "callers: {payouts: {certificate: payouts.corp}}\nhosts: {a.test: {connect_to: \(origin.address)}}"
            )
            func call(at port: UInt16) throws -> Outcome {
                try gateway.curl(
                    "-xhttps://127.0.0.1:\(port)", "--proxy-cacert", "ca.pem", "--proxy-cert", "chain.crt",
                    "--proxy-key", "payouts.key", "https://a.test/")
            }
            #expect(try call(at: closed).status != 0)
            let detail = try #require(gateway.waitForLog("fault").first?["detail"] as? String)
            #expect(detail.contains("rules out \"CN=\(distrusted)\""))
            #expect(try origin.connections().isEmpty)
            #expect(try call(at: open).output == "ok")
        }
    }

    @Test func oneCallerCannotStarveTheRest() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                to: origin,
                """
                workers: 2
                callers:
                  few: {networks: [127.0.0.2], max_connections: 2}
                  slow: {networks: [127.0.0.3], max_requests_per_second: 1}
                  other: {networks: [127.0.0.1]}
                """)
            var held = try (0..<2).map { _ in try gateway.wire(from: "127.0.0.2") }
            for wire in held { #expect(try gateway.connect(on: wire).status == 200) }
            #expect(try gateway.fetch(from: "127.0.0.2").line == "HTTP/1.1 503 too-many-connections")
            var served = 0
            var refused = Message?.none
            try waitUntil("a request over the rate") {
                let answer = try gateway.wire(from: "127.0.0.3").get("https://a.test/")
                if answer.status == 200 { served += 1 } else { refused = answer }
                return refused != nil
            }
            #expect(refused?.line == "HTTP/1.1 429 too-many-requests")
            #expect(refused?["Retry-After"] == "1")
            #expect(served > 0)
            #expect(try origin.requests().count == served)
            #expect(try gateway.fetch().body == "ok")
            held.removeLast()
            try waitUntil("the seat to be free") { try gateway.fetch(from: "127.0.0.2").status == 200 }
            #expect(held.count == 1)
        }
    }

    @Test func connectionsBeyondTheGatewaysOwnLimitAreRefused() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin, "limits: {connections: 1}")
            let first = try gateway.tunnel()
            #expect(try gateway.connect().line == "HTTP/1.1 503 too-many-connections")
            #expect(try origin.requests().isEmpty)
            #expect(try first.get("/").body == "ok")
        }
    }

    @Test(.needs(.root))
    func aCutOnAListenerWithTLSLeavesNoSocketOpen() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: #"send("HTTP/1.1 200 OK\r\n\r\npart"); cut()"#)
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                listening: "{proxy: \"127.0.0.1:\(port)\", tls: true}",
                "hosts: {a.test: {connect_to: \(origin.address)}}")
            let proxy = try #require(gateway.log("serving").first?["proxy_pid"] as? Int32)
            func sockets() throws -> Int {
                try FilePath("/proc/\(proxy)/fd").children().count {
                    (try? FileManager.default.destinationOfSymbolicLink(atPath: $0.text))?.hasPrefix(
                        "socket:") == true
                }
            }
            let before = try sockets()
            let wire = try Wire(port: port)
            try wire.startTLS(serverName: nil, anchors: lab.scratch["ca.pem"])
            #expect(throws: Wire.Cut.self) { try wire.exchange("GET https://a.test/ HTTP/1.0\r\n\r\n") }
            try waitUntil("the sockets to close") { try sockets() <= before }
        }
    }

    @Test func aCertificateNamesItsCallerOnAListenerWithTLS() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let port = try lab.reservePort()
            try lab.scratch.shell(
                """
                new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name -keyout $name.key -out $name.crt "$@"; }
                new corp; new rogue
                leaf() { new $1 -CA $2.crt -CAkey $2.key -addext basicConstraints=CA:FALSE -addext subjectAltName=$3; }
                leaf payouts corp URI:spiffe://corp/payouts; leaf batch corp DNS:Batch.Corp
                leaf stranger corp URI:spiffe://corp/other; leaf forged rogue URI:spiffe://corp/payouts
                """)
            let gateway = try lab.gateway(
                listening: "{proxy: \"127.0.0.1:\(port)\", tls: {client_anchors: [corp.crt]}}",
                """
                callers: {payouts: {certificate: "spiffe://corp/payouts"}, batch: {certificate: batch.corp}}
                hosts:
                  a.test: {connect_to: \(origin.address), callers: [payouts]}
                  "a.test:1": {mode: passthrough, callers: [batch]}
                """)
            func call(as name: String, _ url: String = "https://a.test/", trusting anchors: String = "ca.pem")
                throws -> Outcome
            {
                try gateway.curl(
                    "-xhttps://127.0.0.1:\(port)", "--proxy-cacert", "ca.pem", "--proxy-cert", "\(name).crt",
                    "--proxy-key",
                    "\(name).key", url, trusting: anchors)
            }
            #expect(try call(as: "forged").status != 0)
            #expect(try call(as: "stranger").errors.contains("407"))
            #expect(try call(as: "batch").errors.contains("403"))
            #expect(try origin.connections().isEmpty)
            #expect(try call(as: "payouts").output == "ok")
            #expect(try call(as: "batch", "https://a.test:1/", trusting: "root.pem").output == "ok")
            #expect(try Wire(port: port).get("https://a.test/").body.contains("https:// in the proxy's URL"))
        }
    }

    @Test func onlyAListedBalancerSpeaksForACaller() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                listening: "{proxy: \"127.0.0.1:\(port)\", proxy_protocol: [127.0.0.5]}",
                "callers: {batch: {networks: [10.1.0.0/16]}}\nhosts: {a.test: {connect_to: \(origin.address)}}"
            )
            func announce(_ header: String, from source: String = "127.0.0.5") throws -> Wire {
                let wire = try Wire(port: port, from: source)
                try wire.send(header + "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n")
                return wire
            }
            let known = "PROXY TCP4 10.1.2.3 10.0.0.1 5000 3128\r\n"
            #expect(try announce(known, from: "127.0.0.6").response().status == 400)
            #expect(try announce("").readToEnd().isEmpty)
            let stranger = try announce("PROXY TCP4 10.2.2.3 10.0.0.1 5000 3128\r\n").response()
            #expect(try gateway.expectRefusal(stranger, 407, .callerUnknown).client == "10.2.2.3:5000")
            #expect(try origin.connections().isEmpty)
            #expect(try announce(known).response().body == "ok")
            let binary =
                "\r\n\r\n\0\r\nQUIT\n\u{21}\u{11}\0\u{c}\n\u{1}\0\u{9}\n\0\0\u{1}\u{13}\u{88}\u{c}\u{38}"
            #expect(try announce(binary).response().body == "ok")
        }
    }
}
