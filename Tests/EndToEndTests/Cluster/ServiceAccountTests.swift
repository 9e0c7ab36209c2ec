import Support
import TestSupport
import Testing

struct ServiceAccountTests {
    @Test func onlyAGoodTokenUnderTLSNamesItsCaller() async throws {
        try await Lab.run { lab in
            let cluster = try MockCluster(in: lab)
            let pod = try ClusterGateway(in: lab, cluster.settings())
            let good = try cluster.issuer.token()
            let forger = try TokenIssuer("first", key: .rsa(bits: 2048))
            // Each comes from the network of another caller, which none of them may fall back to.
            let refused = [
                (try cluster.issuer.token(["exp": Timestamp.now.seconds - 1]), "expired at"),
                (try cluster.issuer.token(["aud": ["api"]]), "not for the audience"),
                (try cluster.issuer.token(for: "billing:batch"), "billing/batch is not one of"),
                (try forger.token(), "none of the cluster's keys"),
                (String(repeating: "A", count: 20_000), "not a service account's"),
            ]
            for (token, words) in refused {
                #expect(
                    try pod.gateway.expectRefusal(pod.get(bearing: token), 407, .callerUnknown).detail
                        .contains(words))
            }
            #expect(try pod.get(bearing: good, on: pod.gateway.wire()).body.contains("without TLS"))
            let other = try pod.get(bearing: cluster.issuer.token(for: "reports:nightly"))
            #expect(try pod.gateway.expectRefusal(other, 403, .denied).caller == "reports")
            #expect(try pod.origin.connections().isEmpty)

            #expect(try pod.get(bearing: good).body == "ok")
            let asPassword = try pod.gateway.curl(
                "-xhttps://any:\(good)@127.0.0.1:\(pod.port)", "--proxy-cacert", "ca.pem", "https://a.test/")
            #expect(asPassword.output == "ok")
            #expect(try pod.origin.requests().map { $0["Proxy-Authorization"] } == [nil, nil])
            #expect(!pod.gateway.logText.contains("eyJ"))
            let explained = try pod.gateway.succeed(["explain", "a.test", "--service-account", "billing/api"])
            #expect(explained.contains("the caller billing is known by service_account: billing/api"))
        }
    }

    @Test func aNewKeyIsFetchedAtOnceAndForgedTokensCannotFloodTheServer() async throws {
        try await Lab.run { lab in
            let cluster = try MockCluster(in: lab)
            let pod = try ClusterGateway(in: lab, cluster.settings())
            try pod.admin.waitFor("cluster_keys_up", toBe: 1)
            let old = try cluster.issuer.token()
            let kept = try pod.wire()
            #expect(try pod.get(bearing: old, on: kept).body == "ok")
            #expect(try cluster.keyFetches() == 1)

            let next = try TokenIssuer("second")
            try cluster.publish(TokenIssuer.keySet(of: next))
            let began = ContinuousClock.now
            #expect(try pod.get(bearing: next.token()).body == "ok")
            #expect(try pod.get(bearing: old, on: kept).status == 407)
            for number in 0..<20 {
                #expect(try pod.get(bearing: TokenIssuer("\(number)").token()).status == 407)
            }
            #expect(try cluster.keyFetches() <= 2 + Int((.now - began) / .seconds(5)))
            #expect(try pod.origin.requests().count == 2)
        }
    }

    @Test func aTokenUnderANewKeyIsToldThatTheKeysCannotBeFetched() async throws {
        try await Lab.run { lab in
            let cluster = try MockCluster(in: lab)
            let pod = try ClusterGateway(in: lab, cluster.settings())
            try pod.admin.waitFor("cluster_keys_up", toBe: 1)
            try cluster.server.kill()
            let answer = try pod.get(bearing: TokenIssuer("second").token())
            #expect(answer.status == 407)
            #expect(answer.body.contains("cluster-keys-failed"))
            #expect(try pod.origin.connections().isEmpty)
            #expect(try pod.get(bearing: cluster.issuer.token()).body == "ok")
        }
    }

    @Test func withoutKeysNobodyGetsInUntilTheyComeBack() async throws {
        try await Lab.run { lab in
            let cluster = try MockCluster(in: lab)
            try cluster.publish("{}")
            let pod = try ClusterGateway(
                in: lab, cluster.settings("refresh_interval: 200ms, max_key_age: 3s"))
            let token = try cluster.issuer.token()
            try pod.gateway.expectRefusal(pod.get(bearing: token), 503, .credentialUnavailable)
            #expect(try pod.admin.get("/readyz").status == 503)
            #expect(try pod.origin.connections().isEmpty)

            // The kubelet has replaced the gateway's own token too.
            try lab.scratch["cluster/token"].replace(with: Array("next-token".utf8))
            try cluster.publish(TokenIssuer.keySet(of: cluster.issuer))
            try waitUntil("the keys to be fetched") { try pod.get(bearing: token).status == 200 }

            try cluster.server.kill()
            try pod.admin.waitFor("cluster_keys_up", toBe: 0)
            try waitUntil("the keys to grow too old") {
                try pod.admin.get("/readyz").body.hasPrefix("ready, without")
            }
            #expect(try pod.get(bearing: token).status == 503)
        }
    }

    @Test func anImpostorForTheAPIServerGetsNoTokenAndGivesNoKeys() async throws {
        try await Lab.run { lab in
            let cluster = try MockCluster(in: lab)
            try lab.scratch.write("cluster/ca.crt", lab.root.certificate.pem)
            let pod = try ClusterGateway(in: lab, cluster.settings())
            #expect(try pod.get(bearing: cluster.issuer.token()).status == 503)
            try pod.gateway.waitForLog("cluster-keys-failed")
            #expect(pod.gateway.logText.contains("untrusted-root"))
            #expect(try cluster.server.requests().isEmpty)
            #expect(try pod.origin.connections().isEmpty)
        }
    }

    @Test(arguments: ["keys: keys.json,", "keys: keys.pem,", "keys: \"https://oidc.test/keys\",", ""])
    func outsideAClusterTheKeysComeFromAFileOrTheIssuer(setting: String) async throws {
        try await Lab.run { lab in
            let issuer = try TokenIssuer("one")
            let keySet = TokenIssuer.keySet(of: issuer)
            try lab.scratch.write("keys.json", keySet)
            try lab.scratch.write(
                "keys.pem",
                "-----BEGIN PUBLIC KEY-----\r\n\(issuer.key.publicKey.der.base64)\r\n-----END PUBLIC KEY-----\r\n"
            )
            let provider = try lab.origin(
                .init(serving: lab.root.server("oidc.test")),
                script: """
                    respond('\(keySet)' if target == "/keys" else '{"issuer": "https://oidc.test", "jwks_uri": "https://oidc.test/keys"}')
                    """)
            let pod = try ClusterGateway(
                in: lab, "kubernetes: {\(setting) issuer: \"https://oidc.test\"}",
                hosts: "oidc.test: {connect_to: \(provider.address)}")
            #expect(try pod.get(bearing: issuer.token()).body.contains("from the issuer"))
            #expect(try pod.get(bearing: issuer.token(["iss": "https://oidc.test"])).body == "ok")
        }
    }

    @Test func auditFailsAnAudienceThatTheAPIServerTakesToo() async throws {
        try await Lab.run { lab in
            try lab.idleGateway().configure(
                """
                listen: [{proxy: 0, tls: true}]
                callers: {billing: {service_account: billing/api}}
                kubernetes: {audience: "\(TokenIssuer.name)"}
                """)
            #expect(try lab.command("audit").output.contains("is the API server's"))
        }
    }

    @Test func aTunnelOutlastsItsTokenButNotItsCaller() async throws {
        try await Lab.run { lab in
            let cluster = try MockCluster(in: lab)
            let pod = try ClusterGateway(in: lab, cluster.settings())
            let sidecar = try lab.sidecar(to: pod.port, token: cluster.issuer.token())
            var token = ""
            var tunnel: Wire?
            try waitUntil("a tunnel under a token that is about to expire") {
                token = try cluster.issuer.token(["exp": Timestamp.now.seconds + 2])
                try lab.scratch.write("token", token)
                let wire = try Wire(port: sidecar.port)
                if try pod.gateway.connect(on: wire).status == 200 { tunnel = wire }
                return tunnel != nil
            }
            let wire = try #require(tunnel)
            try wire.startTLS(serverName: "a.test", anchors: lab.scratch["ca.pem"])
            let kept = try pod.wire()
            try waitUntil("the token to expire") { try pod.get(bearing: token, on: kept).status == 407 }
            #expect(try pod.gateway.reload())
            #expect(try wire.get("/").body == "ok")

            try lab.scratch.write(
                "pingate.yaml", lab.scratch.read("pingate.yaml").replacing("billing/api", with: "billing/web")
            )
            #expect(try pod.gateway.reload())
            #expect(try wire.get("/").status == 407)
        }
    }
}
