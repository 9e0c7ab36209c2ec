import Support
import TestSupport
import Testing

struct AccessTests {
    @Test func theMostSpecificRuleDecides() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("y.a.test")))
            let gateway = try lab.gateway(
                """
                defaults: {action: deny, anchors: [root.pem], connect_to: \(origin.address)}
                hosts:
                  "*.a.test": {action: allow, ports: [443]}
                  x.a.test: {action: deny}
                """)
            let record = try gateway.expectRefusal(gateway.connect("X.a.test.:443"), 403, .denied)
            #expect(record.host == "x.a.test")
            #expect(record.rule?.hasSuffix("pingate.yaml:4") == true)
            #expect(record.chain == nil)
            for target in ["a.test:443", "deep.y.a.test:443", "y.a.test:8443"] {
                try gateway.expectRefusal(gateway.connect(target), 403, .denied)
            }
            try gateway.expectRefusal(gateway.wire().get("https://x.a.test/", host: "x.a.test"), 403, .denied)
            #expect(try origin.connections().isEmpty)
            #expect(lab.dns.questions.isEmpty)
            #expect(try gateway.curl("https://y.a.test/").output == "ok")
        }
    }

    @Test func aDeniedAddressIsDeniedUnderAnyName() async throws {
        try await Lab.run { lab in
            let tls = Origin.TLS(serving: try lab.root.server("127.0.0.4", "127.0.0.5", "a.test"))
            let allowed = try lab.origin(tls, on: "127.0.0.4")
            let denied = try lab.origin(tls, on: "127.0.0.5", port: allowed.port)
            try lab.dns.point("a.test", at: "127.0.0.5")
            let gateway = try lab.gateway(
                """
                defaults: {action: deny, anchors: [root.pem], private: true}
                hosts: {127.0.0.0/8: {action: allow}, 127.0.0.5: {action: deny}, a.test: {action: allow}}
                """)
            #expect(try gateway.curl("https://\(allowed.address)/").output == "ok")
            for host in ["127.0.0.5", "[::ffff:127.0.0.5]", "a.test"] {
                try gateway.expectRefusal(gateway.connect("\(host):\(denied.port)"), 403, .denied)
            }
            #expect(try denied.connections().isEmpty)
        }
    }

    @Test func aPrivateAddressNeedsLeave() async throws {
        try await Lab.run { lab in
            let names = ["a.test", "anywhere.test", "in.test", "out.test"]
            let origin = try lab.origin(.init(serving: lab.root.server("anywhere.test", "in.test")))
            for name in names { try lab.dns.point(name, at: "127.0.0.1") }
            try lab.scratch.write("hosts", "127.0.0.1 listed.test\n")
            let gateway = try lab.gateway(
                """
                hosts:
                  anywhere.test: {private: true}
                  in.test: {private: [127.0.0.0/30]}
                  out.test: {private: [127.0.1.0/24]}
                """)
            for host in ["a.test", "out.test", "listed.test", "127.0.0.1", "[::ffff:127.0.0.1]"] {
                let answer = try gateway.connect("\(host):\(origin.port)")
                #expect(try gateway.expectRefusal(answer, 502, .privateAddress).address == origin.address)
                #expect(answer["Proxy-Status"]?.contains("destination_ip_prohibited") == true)
            }
            for host in ["127.1", "0x7f000001", "2130706433"] {
                #expect(try gateway.connect("\(host):\(origin.port)").status == 400)
            }
            #expect(try origin.connections().isEmpty)
            for host in ["anywhere.test", "in.test"] {
                #expect(try gateway.fetch("\(host):\(origin.port)").body == "ok")
            }
        }
    }

    @Test func callersAreKnownByNetworkAndLimitedByRule() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                """
                callers: {billing: {networks: [127.0.1.0/24]}, batch: {networks: [127.0.2.0/24]}}
                hosts: {a.test: {connect_to: \(origin.address), callers: [billing]}}
                """)
            let stranger = try gateway.expectRefusal(gateway.fetch(from: "127.0.3.1"), 407, .callerUnknown)
            #expect(stranger.caller == nil)
            #expect(stranger.client?.hasPrefix("127.0.3.1:") == true)
            try gateway.expectRefusal(gateway.wire().get("https://a.test/"), 407, .callerUnknown)
            #expect(
                try gateway.expectRefusal(gateway.fetch(from: "127.0.2.1"), 403, .denied).caller == "batch")
            #expect(try origin.connections().isEmpty)
            #expect(try gateway.fetch(from: "127.0.1.1").body == "ok")
            // The pool now holds a verified connection, which gives the other caller nothing.
            try gateway.expectRefusal(gateway.fetch(from: "127.0.2.1"), 403, .denied)
        }
    }

    @Test func listeningBeyondLoopbackNeedsCallers() throws {
        let scratch = try Scratch()
        try scratch.write("pingate.yaml", "listen:\n  - proxy: 0.0.0.0:3128\n")
        let outcome = try scratch.pingate("check")
        #expect(outcome.status == 2)
        #expect(outcome.errors.contains("pingate.yaml:2"))
        #expect(outcome.errors.contains("callers"))
    }

    @Test func theGatewayNeverConnectsToItself() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            try lab.dns.point("me.test", at: "127.0.0.1")
            try gateway.configure(
                """
                defaults: {private: true, transport: {cleartext: true}}
                hosts: {a.test: {connect_to: 127.0.0.1:\(gateway.port)}}
                """)
            try gateway.start()
            for host in ["127.0.0.1", "[::ffff:127.0.0.1]", "me.test", "a.test"] {
                let target = "\(host):\(gateway.port)"
                for answer in try [
                    gateway.connect(target), gateway.wire().get("http://\(target)/", host: target),
                ] {
                    #expect(try gateway.expectRefusal(answer, 403, .denied).detail.contains("itself"))
                }
            }
        }
    }

    @Test func aTunnelCarriesOnlyTheHostThatItWasOpenedFor() async throws {
        try await Lab.run { lab in
            let a = try lab.origin(.init(serving: lab.root.server("a.test", "b.test")))
            let b = try lab.origin(.init(serving: lab.root.server("b.test"), clientsFrom: lab.root))
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                "hosts: {a.test: {connect_to: \(a.address)}, b.test: {connect_to: \(b.address), identity: payments}}"
            )
            let answers = try [
                gateway.tunnel().get("/", host: "b.test"),
                gateway.tunnel().get("https://b.test/", host: "a.test"),
                gateway.tunnel(serverName: "b.test").get("/", host: "a.test"),
            ]
            for answer in answers {
                #expect(try gateway.expectRefusal(answer, 421, .hostFronting).detail.contains("b.test"))
            }
            #expect(try a.connections().allSatisfy { $0.bytesReceived == 0 })

            let wire = try gateway.tunnel()
            #expect(try wire.get("/", host: "A.test.:443").body == "ok")
            try gateway.expectRefusal(wire.get("/", host: "b.test"), 421, .hostFronting)
            #expect(try a.requests().count == 1)
            #expect(try b.connections().isEmpty)
        }
    }

    @Test func noQueryOrSecretReachesARecordOrTheLog() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test: {connect_to: \(lab.origin(script: "cut()").address)}
                  no.test: {action: deny}
                """)
            let secrets = "Authorization: Bearer hunter2\r\nCookie: hunter2\r\n\r\n"
            for url in [
                "http://a.test/", "https://no.test", "https://a.test/", "https://u:hunter2@no.test/",
                "ftp://a.test",
            ] {
                _ = try gateway.wire().exchange(
                    "GET \(url)?key=hunter2 HTTP/1.1\r\nHost: a.test\r\n\(secrets)")
            }
            // First, since a violation that is counted as a repeat keeps no text of its own.
            _ = try gateway.tunnel().get("/", host: "u:hunter2@b.test/?key=hunter2")
            for target in ["/?key=hunter2", "https://b.test?key=hunter2", "/?key=hunter2 x"] {
                _ = try gateway.tunnel().exchange("GET \(target) HTTP/1.1\r\nHost: b.test\r\n\(secrets)")
            }
            _ = try gateway.connect("a.test:443/?key=hunter2")
            try gateway.stop()
            #expect(try Set(gateway.violations().map(\.kind)) == ["cleartext", "denied", "host-fronting"])
            #expect(!gateway.logText.contains("hunter2"))
            #expect(try lab.scratch.run(["grep", "-r", "hunter2", "state"]).status == 1)
        }
    }
}
