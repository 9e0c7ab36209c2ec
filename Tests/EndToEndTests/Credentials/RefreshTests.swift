import Foundation
import Support
import TestSupport
import Testing

struct RefreshTests {
    private func setUp(in lab: Lab, _ settings: [String: Any] = [:], overHTTP2: Bool = false) throws -> (
        Authlib, Gateway
    ) {
        let bank = try Authlib(in: lab, settings)
        return (
            bank,
            try lab.gateway(
                secrets: ["bank/client": Authlib.secret], bank.yaml(Authlib.basicClient, overHTTP2: overHTTP2)
            )
        )
    }

    @Test func fiftyRequestsAtExpiryOrAtA401ShareOneRefresh() async throws {
        try await Lab.run { lab in
            let (bank, gateway) = try setUp(in: lab, ["lifetime": 1])
            func crowd() throws -> Set<String> {
                try bank.set(["held": "/token", "lifetime": 3600])
                let wires = try (0..<50).map { _ in try gateway.begin() }
                try bank.set(["held": ""])
                return Set(try wires.map { try $0.response().body })
            }
            _ = try gateway.call("GET /unprotected")
            sleep(1)
            #expect(try crowd() == ["token 2"])
            #expect(try bank.events("/api").map(\.status) == Array(repeating: 200, count: 50))
            try bank.revokeAccessTokens()
            #expect(try crowd() == ["token 3"])
            #expect(try bank.events("/token").count == 3)
            #expect(try bank.events("/api").count <= 150)
        }
    }

    @Test(arguments: [false, true])
    func onlyASafeRequestIsReplayedAndOnlyOnce(overHTTP2: Bool) async throws {
        try await Lab.run { lab in
            let (bank, gateway) = try setUp(in: lab, overHTTP2: overHTTP2)
            let cases: [(line: String, fields: [String], size: Int, statuses: [Int])] = [
                ("GET /api", [], 0, [401, 200]), ("PUT /api", [], 2000, [401, 200]),
                ("POST /api", [], 10, [401]),
                ("POST /api", ["Idempotency-Key: 1"], 10, [401, 200]), ("PUT /api", [], 600_000, [401]),
                ("POST /api", ["x-idempotency-key: 1"], 10, [401, 200]), ("GET /never", [], 0, [401, 401]),
            ]
            for (number, (line, fields, size, statuses)) in cases.enumerated() {
                #expect(try gateway.call().body == "token \(number + 1)")
                try bank.revokeAccessTokens()
                let earlier = try bank.events().count
                let answer = try gateway.call(line, fields: fields, body: String(repeating: "x", count: size))
                let attempts = try bank.events().dropFirst(earlier).filter { $0.path != "/token" }
                #expect(answer.status == statuses.last, "\(line) \(size)")
                #expect(attempts.map(\.status) == statuses, "\(line) \(size)")
                #expect(attempts.allSatisfy { $0.bodySize == size })
            }
            try bank.revokeAccessTokens()
            let viaHTTP2 = try gateway.curl("--http2", "-X", "PUT", "-d", "body", "https://a.test/api")
            #expect(viaHTTP2.output == "token 9")
            #expect(try bank.events("/api").last?.bodySize == 4)

            for _ in 0..<20 { #expect(try gateway.call("GET /never").status == 401) }
            #expect(try bank.events("/token").count < 9 + 12)
            #expect(try bank.nginx.requests().allSatisfy { $0.line.hasSuffix(overHTTP2 ? "2.0" : "1.1") })
        }
    }

    @Test func aTokenIsRenewedWithoutWaitingForA401() async throws {
        try await Lab.run { lab in
            let (bank, gateway) = try setUp(in: lab, ["lifetime": 1])
            #expect(try gateway.call().body == "token 1")
            try bank.set(["lifetime": 3600])
            try gateway.call { $0.body == "token 2" }
            #expect(try bank.events("/token").count == 2)
            #expect(try bank.events().allSatisfy { $0.status == 200 })
        }
    }

    @Test func aFailureIsQuotedAndNotRepeatedBeforeItsTime() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab, ["failing": "/token"])
            let client = "client_id: client_secret_post, client_auth: client_secret_post, secret: bank/client"
            let gateway = try lab.gateway(
                secrets: ["bank/client": Authlib.secret], bank.yaml("\(Authlib.tokenURL), \(client)"))
            try gateway.expectUnavailable(
                gateway.call(), "answered 503: temporarily_unavailable: Closed for stocktaking.")
            for _ in 0..<20 { #expect(try gateway.call().status == 503) }
            #expect(try bank.events("/token").count < 8)
            #expect(try bank.events("/api").isEmpty)
            try bank.set(["failing": ""])
            try gateway.call { $0.body == "token 1" }

            try bank.set(["failing": "/token", "retryAfter": "600"])
            try bank.revokeAccessTokens()
            try gateway.expectUnavailable(gateway.call(), "stocktaking")
            let asked = try bank.events("/token").count
            try bank.set(["failing": ""])
            sleep(1)
            #expect(try gateway.reload())
            #expect(try gateway.call().status == 503)
            #expect(try bank.events("/token").count == asked)
            try bank.expectNoLeak(from: gateway, in: lab)
        }
    }
}
