import Foundation
import Support
import TestSupport
import Testing

struct LifecycleTests {
    @Test func sigtermLetsAnExchangeFinishAndTakesNoMore() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: "if target == '/slow': note('asked'); wait('go')\nrespond('ok')")
            let gateway = try lab.gateway(to: origin)
            let idle = try gateway.tunnel()
            let busy = try gateway.tunnel()
            #expect(try idle.get("/").status == 200)
            try busy.send("GET /slow HTTP/1.1\r\nHost: a.test\r\n\r\n")
            try origin.note("asked")
            gateway.process?.send(signal: SIGTERM)
            #expect(try idle.readToEnd().isEmpty)
            #expect(idle.endedCleanly)
            #expect(throws: (any Error).self) { try gateway.wire() }
            try origin.release("go")
            let answer = try busy.response()
            #expect(answer.body == "ok")
            #expect(answer["Connection"] == "close")
            #expect(try gateway.process?.wait().status == 0)
        }
    }

    @Test func aKilledProxyComesBackOnTheLastGoodRules() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: lab.origin())
            try lab.scratch.write("pingate.yaml", "broken: [")
            kill(try #require(gateway.log("serving").first?["proxy_pid"] as? Int32), SIGKILL)
            try gateway.waitForLog("process-restarted")
            #expect(try gateway.tunnel().get("/").body == "ok")
        }
    }

    @Test func aTakenPortIsAClearError() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway("")
            let second = try lab.scratch.pingate("serve")
            #expect(second.status == 2)
            #expect(second.errors.contains("pingate.yaml:2: cannot listen on 127.0.0.1:\(gateway.port)"))
        }
    }

    @Test func healthAndReadinessAreAnswered() async throws {
        try await Lab.run { lab in
            let admin = try lab.reservePort()
            _ = try lab.gateway("admin: 127.0.0.1:\(admin)")
            #expect(try Wire(port: admin).get("/healthz", host: "127.0.0.1").status == 200)
            try waitUntil("readiness") {
                try Wire(port: admin).get("/readyz", host: "127.0.0.1").status == 200
            }
        }
    }

    @Test func theDemoShowsOneSuccessThreeRefusalsAndTheLog() async throws {
        try await Lab.run { lab in
            try lab.scratch["tmp"].createFolder()
            let demo = try lab.scratch.pingate(
                "demo", environment: ["TMPDIR": "tmp", "PINGATE_CONFIG": "elsewhere.yaml"])
            #expect(demo.status == 0, "\(demo)")
            let answers = demo.output.matches(of: /→ (.*)/).map { String($0.1) }
            #expect(
                answers == [
                    "200 OK", "502 pin-mismatch", "502 expired", "403 cleartext", "403 request-denied",
                ])
            #expect(demo.output.contains("knows you as CN=payments"))
            #expect(
                demo.output.split(separator: "$ pingate violations").last?.contains("pin-mismatch") == true)
            #expect(try lab.scratch["tmp"].children().isEmpty)
        }
    }
}
