import Foundation
import Support
import TestSupport
import Testing

struct LocalSinkTests {
    static let denyAll = "defaults: {action: deny}\n"

    @Test(arguments: ["create", "copytruncate"]) func theFileFollowsLogrotateWithoutASignal(manner: String)
        async throws
    {
        try await Lab.run { lab in
            let gateway = try lab.gateway(Self.denyAll + "monitoring: {file: out.jsonl}")
            _ = try gateway.connect("a.test:443")
            _ = try lab.jsonLines("out.jsonl", atLeast: 1)
            try lab.scratch.write("rotation", "\(lab.scratch["out.jsonl"]) {\nrotate 1\n\(manner)\n}\n")
            try lab.scratch.shell(
                "chmod 644 rotation; PATH=$PATH:/usr/sbin logrotate --force --state rotated rotation")
            _ = try gateway.connect("b.test:443")
            try gateway.stop()
            #expect(try lab.jsonLines("out.jsonl", atLeast: 1).map { $0["host"].text } == ["b.test"])
            #expect(
                try lab.scratch.read("out.jsonl.1") + lab.scratch.read("out.jsonl")
                    == gateway.succeed(["violations", "--json"]))
        }
    }

    @Test func aSinkThatFailsIsShownAndResumesAfterACrash() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            let gateway = try lab.gateway(Self.denyAll + admin.setting)
            try gateway.expectRefusal(gateway.connect("earlier.test:443"), 403, .denied)
            #expect(try gateway.reload(Self.denyAll + admin.setting + "\nmonitoring: {file: logs/out.jsonl}"))
            for host in ["a.test", "b.test"] { _ = try gateway.connect(host + ":443") }
            try admin.waitFor("sink_backlog{sink=\"file\"}", toBe: 2)
            try admin.waitFor("sink_up{sink=\"file\"}", toBe: 0)
            #expect(
                try admin.api("status")["problems"][0]["message"].text?.contains("logs/out.jsonl") == true)
            kill(try #require(gateway.log("serving").first?["proxy_pid"] as? Int32), SIGKILL)
            try gateway.waitForLog("process-ended")
            try lab.scratch["logs"].createFolder()
            #expect(
                try lab.jsonLines("logs/out.jsonl", atLeast: 2).map { $0["host"].text } == [
                    "a.test", "b.test",
                ])
        }
    }

    @Test func aProcessThatHasHandedOverLeavesTheSinksToItsSuccessor() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "note('asked'); wait('answer'); respond('ok')")
            let gateway = try lab.idleGateway()
            try gateway.configure(
                """
                hosts: {a.test: {connect_to: \(origin.address)}, b.test: {action: deny}}
                monitoring: {file: out.jsonl}
                """)
            let old = try Subprocess([Project.binary.text, "serve"], in: lab.scratch.path)
            // The successor stays in the process group that the test started.
            defer { kill(-old.id, SIGKILL) }
            try waitUntil("the gateway") { old.errors.contains("serving") }
            let unfinished = try gateway.tunnel()
            try unfinished.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
            _ = try origin.note("asked")
            old.send(signal: SIGUSR2)
            try waitUntil("the hand-over") { old.errors.contains("draining") }

            _ = try gateway.connect("b.test:443")
            _ = try lab.jsonLines("out.jsonl", atLeast: 1)
            try origin.release("answer")
            #expect(try unfinished.response().status == 200)
            #expect(try old.wait().status == 0)
            #expect(try lab.jsonLines("out.jsonl", atLeast: 1).count == 1)
        }
    }

    @Test func rsyslogReadsEachTransport() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let folder = lab.scratch.path
            try lab.scratch.write(
                "rsyslog.conf",
                """
                module(load="imuxsock" SysSock.Use="off")
                module(load="imudp")
                module(load="imtcp")
                input(type="imuxsock" Socket="\(folder)/log")
                input(type="imudp" address="127.0.0.1" port="\(port)")
                input(type="imtcp" address="127.0.0.1" port="\(port)")
                template(name="seen" type="string"
                  string="{\\"by\\":\\"%inputname% %programname% %pri-text%\\",\\"record\\":%msg%}\\n")
                if $programname == "pingate" then action(type="omfile" file="\(folder)/seen" template="seen")

                """)
            let gateway = try lab.gateway(Self.denyAll + "monitoring: {syslog: log}")
            _ = try gateway.connect("h0.test:443")
            try gateway.waitForLog("sink-failed")
            lab.keep(
                try Subprocess(
                    ["/usr/sbin/rsyslogd", "-n", "-f", "\(folder)/rsyslog.conf", "-i", "NONE"], in: folder))
            for (number, scheme) in zip(1..., ["udp", "tcp"]) {
                _ = try lab.jsonLines("seen", atLeast: number)
                #expect(
                    try gateway.reload(
                        Self.denyAll + "monitoring: {syslog: \"\(scheme)://127.0.0.1:\(port)\"}"))
                _ = try gateway.connect("h\(number).test:443")
            }
            let seen = try lab.jsonLines("seen", atLeast: 3)
            #expect(
                seen.map { $0["by"].text }
                    == ["imuxsock", "imudp", "imtcp"].map { "\($0) pingate daemon.warning" })
            #expect(try seen.map { $0["record"]["id"].text } == gateway.violations().map(\.id))
        }
    }

    @Test func aSyslogServerThatDoesNotHangUpHasTakenTheRecord() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let admin = try lab.admin()
            try lab.deafServer(port: port, isFull: false)
            let gateway = try lab.gateway(
                Self.denyAll + "monitoring: {syslog: \"tcp://127.0.0.1:\(port)\"}\n" + admin.setting)
            _ = try gateway.connect("a.test:443")
            try admin.waitFor("sink_delivered_total{sink=\"syslog\"}", toBe: 1)
            #expect(try admin.metric("sink_failures_total{sink=\"syslog\"}") == 0)
        }
    }

    @Test func aSyslogServerThatHangsUpWithoutReadingHasNot() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let server = """
                import socket
                server = socket.create_server(("127.0.0.1", \(port)))
                print("listening", flush=True)
                server.accept()[0].close()
                """
            let process = lab.keep(try Subprocess(["python3", "-c", server], in: lab.scratch.path))
            try process.waitWhileRunning(for: "the server") { process.output.contains("listening") }
            let admin = try lab.admin()
            let gateway = try lab.gateway(
                Self.denyAll + "monitoring: {syslog: \"tcp://127.0.0.1:\(port)\"}\n" + admin.setting)
            _ = try gateway.connect("a.test:443")
            try gateway.waitForLog("sink-failed")
            #expect(try admin.metric("sink_delivered_total{sink=\"syslog\"}") == 0)
        }
    }

    @Test func theAccessLogAndTheCountersHaveEachRequestAndNoQuery() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            let gateway = try lab.gateway(
                to: lab.origin(), "monitoring: {access_log: access.jsonl}\n" + admin.setting)
            let tunnel = try gateway.tunnel()
            _ = try (
                tunnel.get("/one?card=4111"),
                tunnel.exchange("POST /\"two HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3\r\n\r\nabc")
            )
            _ = try gateway.wire().get("http://a.test/three")
            let lines = try lab.jsonLines("access.jsonl", atLeast: 3).map { line in
                ["method", "host", "path", "status", "bytes_up"].map { line[$0].description }.joined(
                    separator: " ")
            }
            #expect(
                lines == ["GET a.test /one 200 0", "POST a.test /\"two 200 3", "GET a.test /three 403 0"])
            let series = [
                "requests_total{code=\"2xx\"}", "requests_total{code=\"4xx\"}",
                "handshakes_total{side=\"origin\"}", "pool_hits_total",
            ]
            #expect(try series.map(admin.metric) == [2, 1, 1, 2])
            #expect(try admin.metric("request_duration_seconds_bucket{le=\"+Inf\"}") == 3)
        }
    }

    @Test func aSinkThatHangsHoldsUpNoCaller() async throws {
        try await Lab.run { lab in
            try lab.scratch.shell("mkfifo stuck")
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin, "monitoring: {file: stuck, access_log: stuck}")
            for _ in 1...3 {
                try gateway.expectRefusal(gateway.wire().get("http://a.test/"), 403, .cleartext)
                #expect(try gateway.fetch().status == 200)
            }
        }
    }

    @Test(arguments: [
        ("{fiel: x}", "did you mean"), ("{syslog: \"tcp://logs.corp\"}", "IP address"),
        ("{webhook: \"https://u:hunter2@a.test/\"}", "without a user name"),
        ("{journal: {max_size: 5}}", "512MiB"),
        ("{otlp: {url: \"https://a.test\", header: Host}}", "header's name"),
    ])
    func aBadSettingNamesItsLine(section: String, advice: String) throws {
        let scratch = try Scratch()
        try scratch.write("pingate.yaml", "workers: 1\nmonitoring: \(section)")
        let outcome = try scratch.pingate("check")
        #expect(outcome.status == 2, "\(outcome)")
        #expect(outcome.errors.contains("pingate.yaml:2"), "\(outcome)")
        #expect(outcome.errors.contains(advice), "\(outcome)")
        #expect(!outcome.errors.contains("hunter2"))
    }
}
