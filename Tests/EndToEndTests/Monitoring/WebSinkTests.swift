import Foundation
import Support
import TestSupport
import Testing

struct WebSinkTests {
    @Test func debiansWebhookServerGetsRecordsFromBeforeARestart() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let token = [UInt8].random(count: 16).hex
            let served = try lab.root.server("hook.test")
            let gateway = try lab.idleGateway()
            try gateway.store(token + "\n", as: "hook/token")
            try gateway.configure(
                """
                defaults: {action: deny, anchors: [root.pem]}
                hosts: {hook.test: {action: allow, connect_to: 127.0.0.1:\(port)}}
                monitoring: {webhook: {url: "https://hook.test/hooks/secret-path", token: hook/token, header: X-Token}}
                """)
            try gateway.start()
            for host in ["a.test", "b.test"] { _ = try gateway.connect(host + ":443") }
            try gateway.waitForLog("sink-failed")
            try gateway.stop()
            #expect(!gateway.logText.contains("secret-path"))
            #expect(!gateway.logText.contains(token))

            try lab.scratch.write(
                "keep", script: "#!/bin/sh\nprintf '%s\\n' \"$1\" >>'\(lab.scratch["seen"])'\n")
            let hooks = try lab.file(
                """
                - id: secret-path
                  execute-command: \(lab.scratch["keep"])
                  include-command-output-in-response: true
                  pass-arguments-to-command: [{source: entire-payload}]
                  trigger-rule: {match: {type: value, value: "\(token)", parameter: {source: header, name: X-Token}}}
                """, suffix: "yaml")
            let tls = try ["-secure", "-cert", lab.file(served.chainPEM), "-key", lab.file(served.keyPEM)]
            lab.keep(
                try Subprocess(
                    ["webhook", "-hooks", hooks, "-ip", "127.0.0.1", "-port", "\(port)"] + tls,
                    in: lab.scratch.path))
            try gateway.start()
            let seen = try lab.jsonLines("seen", atLeast: 2)
            #expect(try seen.map { $0["id"].text } == gateway.violations().map(\.id))
            #expect(seen[0]["text"].text?.contains("denied blocked at a.test:443") == true)
        }
    }

    @Test func otlpLogsAreRetriedAndFitOpenTelemetrysOwnSchema() async throws {
        try await Lab.run { lab in
            let collector = try lab.origin(
                .init(serving: lab.root.server("otel.test")),
                script: "body(); respond('{}', 503 if connection + number == 0 else 200)")
            let stranger = try lab.origin(.init(serving: Issued.root("Stranger").server("a.test")))
            let gateway = try lab.gateway(
                """
                hosts: {otel.test: {connect_to: \(collector.address)}, a.test: {connect_to: \(stranger.address)}}
                monitoring: {otlp: "https://otel.test"}
                """)
            let record = try gateway.expectRefusal(gateway.connect(), 502, .untrustedRoot)
            try gateway.waitForLog("sink-recovered")
            let posts = try collector.requests()
            #expect(posts.map(\.line) == Array(repeating: "POST /v1/logs HTTP/1.1", count: 2))
            let reader = """
                import sys
                from google.protobuf.json_format import Parse
                from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
                [log] = Parse(sys.stdin.read(), ExportLogsServiceRequest()).resource_logs[0].scope_logs[0].log_records
                values = {pair.key: pair.value for pair in log.attributes}
                print(values["pingate.id"].string_value, values["server.port"].int_value, log.time_unix_nano // 10**6)
                print(values["pingate.chain"].array_value.values[0].string_value, end="")
                """
            let read = try lab.scratch.run(
                [Project.root.resolving(".tools/bin/python").text, "-c", reader],
                input: Array(posts[1].utf8Body.utf8))
            let time = try #require(Timestamp(rfc3339: record.time))
            #expect(
                read.output == "\(record.id) 443 \(time.milliseconds)\n\(record.chain?.first ?? "")",
                "\(read)")
        }
    }

    private static func sending(_ sink: String, to receiver: Origin) -> String {
        """
        hosts: {a.test: {connect_to: \(receiver.address)}, b.test: {action: deny}}
        monitoring: {\(sink): "https://a.test/"}

        """
    }

    @Test(arguments: [("\"1\"", 1), ("1", 1), ("\"99\"", 1), ("\"0\"", 0), ("-1", 0)])
    func recordsThatACollectorRejectsAreDroppedAndNotSentAgain(stated: String, rejected: Int) async throws {
        try await Lab.run { lab in
            let answer = #"{"partialSuccess": {"rejectedLogRecords": \#(stated), "errorMessage": "too old"}}"#
            let collector = try lab.origin(script: "body(); respond('\(answer)')")
            let admin = try lab.admin()
            let gateway = try lab.gateway(Self.sending("otlp", to: collector) + admin.setting)
            _ = try gateway.connect("b.test:443")
            try gateway.waitForLog(rejected > 0 ? "sink-dropped" : "sink-warning")
            try admin.waitFor("sink_delivered_total{sink=\"otlp\"}", toBe: 1 - rejected)
            #expect(try admin.metric("sink_dropped_total{sink=\"otlp\"}") == rejected)
            #expect(gateway.logText.contains("too old"))
            try gateway.stop()
            #expect(try collector.requests().count == 1)
        }
    }

    @Test(arguments: ["otlp", "webhook"]) func retryAfterIsObeyedUntilAReload(sink: String) async throws {
        try await Lab.run { lab in
            let receiver = try lab.origin(
                script: #"""
                    body()
                    if connection + number == 0: send('HTTP/1.1 429 Busy\r\nRetry-After: 600\r\nContent-Length: 0\r\n\r\n')
                    else: respond('{}')
                    """#)
            let gateway = try lab.gateway(Self.sending(sink, to: receiver))
            _ = try gateway.connect("b.test:443")
            try gateway.waitForLog("sink-failed")
            // Either of these would end an ordinary pause.
            try gateway.store("a write", as: "any/item")
            usleep(1_000_000)
            #expect(try receiver.requests().count == 1)
            #expect(try gateway.reload(Self.sending(sink, to: receiver) + "limits: {pool_size: 9}"))
            try gateway.waitForLog("sink-recovered")
        }
    }

    @Test func aReceiverThatMissesItsPinsGetsNoTokenAndCausesNoViolation() async throws {
        try await Lab.run { lab in
            let receiver = try lab.origin()
            let gateway = try lab.idleGateway()
            try gateway.store("a-token", as: "hook/token")
            try gateway.configure(
                """
                hosts: {a.test: {connect_to: \(receiver.address), pins: {ca: ["\(Lab.strayPin(1))"], enforce: false}}, b.test: {action: deny}}
                monitoring: {webhook: {url: "https://a.test/", token: hook/token}}
                """)
            try gateway.start()
            _ = try gateway.connect("b.test:443")
            try gateway.waitForLog("sink-failed")
            try gateway.stop()
            #expect(try receiver.sawNothing())
            #expect(try gateway.violations().map(\.kind) == ["denied"])
        }
    }
}
