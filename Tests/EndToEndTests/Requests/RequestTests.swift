import Foundation
import Support
import TestSupport
import Testing

@Suite struct RequestTests {
    /// `reports` calls from 127.0.0.1, and `billing` from 127.0.0.2 or with its password.
    private static func gateway(
        in lab: Lab, to address: String, baseURLPort: UInt16? = nil, requests: String? = nil
    )
        throws -> Gateway
    {
        try lab.gateway(
            secrets: [
                "psp/live": "sk_live", "psp/read": "sk_read", "psp/key": "partner-key",
                "callers/payouts": "pw",
            ],
            listening: "{http: \"127.0.0.1:\(baseURLPort ?? lab.reservePort())\", to: \"a.test:443\"}",
            rules(to: address, requests: requests))
    }

    private static func rules(to address: String, requests: String?) -> String {
        let usual = """
            [{paths: ["/v1/admin/**"], action: deny}, {paths: ["/v1/accounts/**"], credential: none, headers: {X-Bank: other}},
             {paths: [/old], action: report}, {callers: [reports], methods: [GET], paths: ["/v1/charges", "/echo"]},
             {callers: [billing, payouts]}]
            """
        return """
            callers:
              reports: {networks: [127.0.0.1/32]}
              billing: {networks: [127.0.0.2/32]}
              payouts: {password: callers/payouts}
            credentials:
              live: {type: header, prefix: "Bearer ", secret: psp/live}
              read: {type: header, prefix: "Bearer ", secret: psp/read}
              key: {type: header, header: X-Key, secret: psp/key}
            hosts:
              a.test:
                connect_to: \(address)
                credential: {billing: [live, key], reports: read, payouts: live}
                headers: {X-Bank: "0015"}
                requests: \((requests ?? usual).replacing("\n", with: ""))
            """
    }

    @Test func aDeniedRequestReachesNobodyAndItsConnectionGoesOn() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try Self.gateway(in: lab, to: origin.address)
            let wire = try gateway.tunnel()
            let smuggled = "GET /v1/charges HTTP/1.1\r\nHost: a.test\r\n\r\n"
            let post = "POST /v1/charges?card=4242 HTTP/1.1\r\nHost: a.test\r\n"
            let answer = try wire.exchange(post + "Content-Length: \(smuggled.utf8.count)\r\n\r\n" + smuggled)
            let record = try gateway.expectRefusal(answer, 403, .requestDenied)
            #expect(record.method == "POST")
            #expect(record.path == "/v1/charges")
            #expect(!record.detail.contains("4242"))
            #expect(
                try wire.exchange(post + "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n").status
                    == 403)
            let upgrade =
                "GET /v1/admin HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
            #expect(try wire.exchange(upgrade).status == 403)
            #expect(try origin.requests().isEmpty)

            #expect(try wire.get("/v1/charges").status == 200)
            #expect(try origin.requests().count == 1)
            try gateway.stop()
            try gateway.succeed(["journal", "verify"])
        }
    }

    @Test func theyHoldInHTTP2() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let statuses = try Self.gateway(in: lab, to: origin.address).http2(
                "print(caller.get('/pay.Bank/Charge').status, caller.get('/echo').status)")
            #expect(statuses == "403 200")
            #expect(try origin.events("request").map(\.path) == ["/echo"])
        }
    }

    @Test func eachCallerAndPathGetsItsOwnCredentialsAndHeaders() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let port = try lab.reservePort()
            let gateway = try Self.gateway(in: lab, to: origin.address, baseURLPort: port)
            for (source, path) in [
                ("127.0.0.1", "/v1/charges"), ("127.0.0.2", "/old"), ("127.0.0.2", "/v1/accounts/1"),
            ] {
                let fields =
                    "Host: 127.0.0.1:\(port)\r\nAuthorization: own\r\nx-bank: forged\r\nX_Bank: forged"
                #expect(
                    try Wire(port: port, from: source).exchange("GET \(path) HTTP/1.1\r\n\(fields)\r\n\r\n")
                        .status == 200)
            }
            #expect(
                try origin.requests().map { $0.fields.sorted() } == [
                    ["Authorization: Bearer sk_read", "Host: a.test", "X-Bank: 0015"],
                    ["Authorization: Bearer sk_live", "Host: a.test", "X-Bank: 0015", "X-Key: partner-key"],
                    ["Authorization: own", "Host: a.test", "X-Bank: other"],
                ])
            #expect(
                try gateway.violations(atLeast: 1).map { "\($0.kind) \($0.action) \($0.count)" } == [
                    "request-denied reported 1"
                ])
            #expect(try gateway.connect(on: Wire(port: port)).status == 400)
        }
    }

    @Test func theStripeSDKNeedsOnlyABaseURL() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script:
                    #"body(); respond('{"object": "list", "data": [{"object": "charge", "id": "ch_1"}], "id": "ch_2"}')"#
            )
            let port = try lab.reservePort()
            _ = try Self.gateway(in: lab, to: origin.address, baseURLPort: port)
            let code = """
                import base64, stripe
                client = stripe.StripeClient("none", base_addresses={"api": "http://127.0.0.1:\(port)"}, max_network_retries=0)
                charge = {"amount": 5, "currency": "eur"}
                print(client.v1.charges.list().data[0].id)
                try: client.v1.charges.create(charge)
                except stripe.StripeError as error: print(error.http_status)
                login = {"Proxy-Authorization": "Basic " + base64.b64encode(b"payouts:pw").decode()}
                print(client.v1.charges.create(charge, {"headers": login}).id)
                """
            let outcome = try lab.scratch.run(
                [Project.toolsPython.text, "-c", code],
                environment: Lab.peerEnvironment)
            #expect(outcome.output == "ch_1\n403\nch_2\n", "\(outcome)")
            #expect(
                try origin.requests().map { "\($0.line.prefix { $0 != " " }) \($0["Authorization"] ?? "")" }
                    == [
                        "GET Bearer sk_read", "POST Bearer sk_live",
                    ])
        }
    }

    @Test func aReloadEndsAStreamThatItsEntriesRefuse() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"); wait('never')"#)
            let rule = "hosts: {a.test: {connect_to: \(origin.address), requests: [{paths: [/a]}]}}"
            let gateway = try lab.gateway(rule)
            let wire = try gateway.tunnel()
            try wire.send("GET /a HTTP/1.1\r\nHost: a.test\r\n\r\n")
            let head = try wire.head()
            #expect(try gateway.reload(rule.replacing("[/a]", with: "[/b]")))
            #expect(throws: Wire.Cut.self) { try wire.withBody(head) }
        }
    }

    @Test func reportPassesWhatDenyWouldBlockAndKeepsTheAddressGuard() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            try lab.scratch.write("hosts", "127.0.0.1 inner.test\n")
            let gateway = try lab.gateway(
                "defaults: {action: report, anchors: [root.pem]}\nhosts: {a.test: {connect_to: \(origin.address)}}"
            )
            #expect(try gateway.fetch().body == "ok")
            #expect(try gateway.wire().get("https://a.test/").body == "ok")
            #expect(
                Set(try gateway.violations(atLeast: 2).map { "\($0.kind) \($0.action)" }) == [
                    "denied reported"
                ])
            try gateway.expectRefusal(gateway.connect("inner.test:\(origin.port)"), 502, .privateAddress)
        }
    }

    @Test func aTunnelThatIsOpenIsReportedOnceAReloadSaysSo() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            func rules(_ action: String) -> String {
                "hosts: {a.test: {connect_to: \(origin.address), action: \(action)}}"
            }
            let gateway = try lab.gateway(rules("allow"))
            let tunnel = try gateway.tunnel()
            #expect(try tunnel.get("/").body == "ok")
            #expect(try gateway.reload(rules("report")))
            #expect(try tunnel.get("/").body == "ok")
            #expect(
                try gateway.violations(atLeast: 1).map { "\($0.kind) \($0.action)" } == ["denied reported"])
        }
    }

    @Test func aSlashInRawOverlongUTF8IsJudgedAsOne() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let entries = "[{paths: ['/v1/admin/**'], action: deny}, {action: allow}]"
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: \(origin.address), requests: \(entries)}}")
            let path = "/v1\u{C0}\u{AF}admin"
            let overridden = "GET / HTTP/1.1\r\nHost: a.test\r\nX-Original-URL: \(path)\r\n\r\n"
            #expect(try gateway.tunnel().get(path).status == 403)
            #expect(try gateway.tunnel().exchange(overridden).status == 403)
            #expect(try origin.requests().isEmpty)
            #expect(try gateway.tunnel().get("/caf\u{E9}").status == 200)
        }
    }

    @Test func anOverrideInTheTrailersIsDropped() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let head = "POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n"
            let trailers = "X-HTTP-Method-Override: DELETE\r\nx_original_url: /admin\r\nDigest: up\r\n\r\n"
            #expect(try lab.gateway(to: origin).tunnel().exchange(head + "0\r\n" + trailers).status == 200)
            #expect(try origin.requests().map(\.trailers) == [["Digest: up"]])
        }
    }

    @Test(arguments: [true, false]) func aCredentialPassesAPinReportOnlyIfItSaysSo(despite: Bool) async throws
    {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let pins = "{ca: [\(try Issued.root("Other").certificate.pin)], enforce: false}"
            let gateway = try lab.gateway(
                secrets: ["psp/live": "sk_live"],
                """
                credentials: {psp: {type: header, secret: psp/live, despite_pin_reports: \(despite)}}
                hosts: {a.test: {connect_to: \(origin.address), credential: psp, pins: \(pins)}}
                """)
            #expect(try gateway.fetch().status == (despite ? 200 : 503))
            #expect(try origin.requests().map { $0["Authorization"] } == (despite ? ["sk_live"] : []))
        }
    }

    @Test func anEntryOpensATokenHostsDocumentsAndNeverItsTokens() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                """
                credentials: {bank: {type: oauth2, token_url: "https://a.test/oauth/token", client_id: acme, secret: bank/id}}
                hosts: {a.test: {connect_to: \(origin.address), requests: [{paths: ["/oauth/**"]}, {}]}}
                """)
            #expect(try gateway.tunnel().get("/oauth/keys").status == 200)
            #expect(try gateway.tunnel().get("/oauth/token").line == "HTTP/1.1 403 denied")
            #expect(try gateway.tunnel().get("/other").line == "HTTP/1.1 403 request-denied")
            #expect(try origin.requests().count == 1)
        }
    }

    @Test(arguments: [
        ("reports GET /v1/charges", "allowed"), ("reports POST /v1/charges", "request-denied"),
        ("billing GET /old", "reported"), ("billing TRACE /", "denied"), ("nobody GET /", "caller-unknown"),
    ])
    func explainGivesTheProxysVerdict(request: String, verdict: String) async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            try gateway.configure(Self.rules(to: "127.0.0.1:9", requests: nil))
            let words = request.split(separator: " ").map(String.init)
            let output = try gateway.succeed(
                [
                    "explain", "a.test", "--json", "--caller", words[0], "--method", words[1], "--path",
                    words[2],
                ])
            let fields = try JSONSerialization.jsonObject(with: Data(output.utf8)) as? [String: Any]
            #expect(fields?["verdict"] as? String == verdict)
        }
    }
}
