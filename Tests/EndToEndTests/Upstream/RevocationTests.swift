import Support
import TestSupport
import Testing

struct GatewayRevocationTests {
    private static func ocsp(_ responder: Responder, path: String = "issuer") -> String {
        "authorityInfoAccess=OCSP;URI:\(responder.url)/\(path)"
    }

    @Test func oneFetchServesEveryConnectionAndWorker() async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let origin = try responder.origin(
                in: lab, serving: responder.issuer.server("a.test", Self.ocsp(responder)))
            let gateway = try responder.gateway(in: lab, to: origin.address, "revocation: hard")
            let wires = try (0..<8).map { _ in try gateway.wire() }
            for wire in wires { try wire.send("GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n") }
            for wire in wires { #expect(try wire.response().body == "ok") }
            #expect(responder.requests.sorted() == ["GET /top.crl", "POST /issuer"])
        }
    }

    @Test(arguments: ["soft", "hard"], ["ocsp", "crl"])
    func revokedAlwaysBlocks(mode: String, source: String) async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let pointer =
                source == "ocsp"
                ? Self.ocsp(responder) : "crlDistributionPoints=URI:\(responder.url)/issuer.crl"
            let leaf = try responder.issuer.server("a.test", pointer)
            try responder.issuer.revoke(leaf)
            _ = try responder.issuer.revocationList()
            let origin = try responder.origin(in: lab, serving: leaf)
            let gateway = try responder.gateway(in: lab, to: origin.address, "revocation: \(mode)")
            try gateway.expectRefusal(gateway.connect(), 502, .revoked)
            #expect(try origin.sawNothing())
        }
    }

    /// The CRL is stale or missing. The missing one is a redirect, which is not followed.
    @Test(arguments: [true, false])
    func unknownIsReportedWhenSoftAndBlocksWhenHard(hasStaleList: Bool) async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let leaf = try responder.issuer.server(
                "a.test", "crlDistributionPoints=URI:\(responder.url)/issuer.crl")
            if hasStaleList {
                _ = try responder.issuer.revocationList(
                    options: "-crl_lastupdate 20200101000000Z -crl_nextupdate 20200201000000Z")
            }
            let origin = try responder.origin(in: lab, serving: leaf)
            let gateway = try responder.gateway(in: lab, to: origin.address, "revocation: hard")
            try gateway.expectRefusal(gateway.connect(), 502, .revocationUnknown)
            #expect(try origin.sawNothing())

            try lab.scratch.write(
                "pingate.yaml", lab.scratch.read("pingate.yaml").replacing("hard", with: "soft"))
            #expect(try gateway.reload())
            #expect(try gateway.tunnel().get("/").body == "ok")
            let last = try #require(gateway.violations(atLeast: 2).last)
            #expect(last.kind == "revocation-unknown")
            #expect(last.action == "reported")
            #expect(!responder.requests.contains("GET /elsewhere"))
        }
    }

    @Test func aFetchKeepsTheAddressGuard() async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let origin = try responder.origin(
                in: lab, serving: responder.issuer.server("a.test", Self.ocsp(responder)))
            let gateway = try responder.gateway(
                in: lab, to: origin.address, "revocation: hard", mayFetch: false)
            #expect(
                try gateway.expectRefusal(gateway.connect(), 502, .revocationUnknown).detail.contains(
                    "private-address"))
            #expect(responder.requests.isEmpty)
            #expect(try origin.sawNothing())
        }
    }

    @Test func aResponderThatHangsIsGivenUpOnAndHoldsUpNobodyElse() async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let origin = try responder.origin(
                in: lab, serving: responder.issuer.server("a.test", Self.ocsp(responder, path: "hang")))
            let gateway = try responder.gateway(in: lab, to: origin.address, "revocation: hard")
            let waiting = try gateway.wire()
            try waiting.send("CONNECT a.test:443 HTTP/1.1\r\n\r\n")
            try waitUntil("the fetch") { responder.requests.contains("POST /hang") }
            #expect(try gateway.connect("b.test:443").status == 403)
            #expect(
                try gateway.expectRefusal(waiting.response(), 502, .revocationUnknown).detail.contains(
                    "within 5s"))
            #expect(try origin.sawNothing())
        }
    }

    @Test func aCRLFileNeedsNoFetch() async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let leaf = try responder.issuer.server("a.test")
            try responder.issuer.revoke(leaf)
            try lab.scratch.write("issuer.crl", bytes: responder.issuer.revocationList())
            let origin = try responder.origin(in: lab, serving: leaf)
            let gateway = try responder.gateway(in: lab, to: origin.address, "crls: [issuer.crl]")
            try gateway.expectRefusal(gateway.connect(), 502, .revoked)
            #expect(responder.requests.isEmpty)
            #expect(try origin.sawNothing())
        }
    }

    /// The staple arrives at different points of the two handshakes, and always before the identity leaves.
    @Test(arguments: ["-tls1_2", "-tls1_3"], ["good", "revoked", "absent"])
    func aStapleIsJudgedBeforeTheIdentityIsShown(version: String, staple: String) async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let leaf = try responder.issuer.server("a.test", "tlsfeature=status_request")
            if staple == "revoked" { try responder.issuer.revoke(leaf) }
            _ = try responder.issuer.response(about: leaf)
            let server = try OpenSSLServer(
                in: lab, folder: leaf.scratch.path,
                "-cert a.test.pem -key a.test.key -cert_chain issuer.pem -verify 3 -www \(version)"
                    + (staple == "absent" ? "" : " -status_file issuer.ocsp"))
            let gateway = try responder.gateway(in: lab, to: server.address, "revocation: stapled")
            let answer = try gateway.connect()
            if staple == "good" {
                #expect(answer.status == 200)
                try waitUntil("the identity") { server.log.contains("payments") }
            } else {
                try gateway.expectRefusal(answer, 502, staple == "revoked" ? .revoked : .revocationUnknown)
                #expect(!server.log.contains("payments"))
            }
            #expect(responder.requests.isEmpty)
        }
    }

    @Test func aRevocationIsRememberedWhenTheNextServerStaplesNothing() async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let leaf = try responder.issuer.server("a.test")
            try responder.issuer.revoke(leaf)
            _ = try responder.issuer.response(about: leaf)
            let stapling = try OpenSSLServer(
                in: lab, folder: leaf.scratch.path,
                "-cert a.test.pem -key a.test.key -cert_chain issuer.pem -www -status_file issuer.ocsp")
            let silent = try responder.origin(in: lab, serving: leaf)
            let gateway = try responder.gateway(
                in: lab, to: "[\(stapling.address), \(silent.address)]", "revocation: stapled")
            for _ in 1...2 { try gateway.expectRefusal(gateway.connect(), 502, .revoked) }
            #expect(try silent.sawNothing())
        }
    }

    @Test func aMissingIntermediateIsNamedStoredOrFetchedButNeverAnAnchor() async throws {
        try await Lab.run { lab in
            let responder = lab.keep(try Responder(in: lab))
            let leaf = try responder.issuer.server(
                "a.test", "authorityInfoAccess=caIssuers;URI:\(responder.url)/issuer.der")
            try leaf.scratch.write("issuer.der", bytes: responder.issuer.certificate.der)
            try lab.scratch.write("issuer.pem", responder.issuer.certificate.pem)
            let origin = try responder.origin(in: lab, serving: leaf, sendsIssuer: false)
            let gateway = try responder.gateway(in: lab, to: origin.address, "strict: false")
            let written = try lab.scratch.read("pingate.yaml")
            func answer(with settings: String) throws -> Message {
                try lab.scratch.write("pingate.yaml", written.replacing("strict: false", with: settings))
                #expect(try gateway.reload())
                return try gateway.connect()
            }
            #expect(
                try gateway.expectRefusal(gateway.connect(), 502, .untrustedRoot).detail.contains("CN=issuer")
            )
            #expect(responder.requests.isEmpty)
            for means in ["intermediates: [issuer.pem]", "fetch_intermediates: true"] {
                try gateway.expectRefusal(answer(with: "\(means), anchors: [root.pem]"), 502, .untrustedRoot)
            }
            #expect(try origin.sawNothing())
            for means in ["intermediates: [issuer.pem]", "fetch_intermediates: true"] {
                #expect(try answer(with: means).status == 200)
            }
        }
    }
}
