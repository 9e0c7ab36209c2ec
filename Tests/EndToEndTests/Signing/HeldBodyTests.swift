import Foundation
import PKI
import Support
import TestSupport
import Testing

/// Bodies that have to be held before they can be signed.
struct HeldBodyTests {
    private static let signatures = [
        "held": "scheme: rfc9421, secret: psp/key, key_id: k",
        "sized":
            "scheme: rfc9421, secret: psp/key, key_id: k, components: [\"@path\", content-length, content-digest]",
        "streamed": "scheme: rfc9421, secret: psp/key, key_id: k, components: [\"@method\", \"@path\"]",
    ]

    private func gateway(in lab: Lab, to origin: Origin, limits: String = "") throws -> Gateway {
        try lab.gateway(
            secrets: ["psp/key": "shared"], origin.yaml(signing: Self.signatures, "limits: {\(limits)}"))
    }

    @Test func expectChunksAndHTTP2AreSigned() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "body(); respond('ok')")
            let gateway = try gateway(in: lab, to: origin)
            for path in ["held", "sized"] {
                let wire = try gateway.begin(
                    "POST /\(path)", fields: ["Expect: 100-continue", "Transfer-Encoding: chunked"])
                #expect(try wire.response().status == 100)
                let rest = "2\r\nab\r\n3\r\ncde\r\n0\r\nContent-Digest: stale\r\n\r\n"
                #expect(try wire.exchange(rest).body == "ok")
                #expect(try wire.get("/\(path)").body == "ok")
            }
            // Larger than an HTTP/2 stream's window.
            try lab.scratch.write("large", String(repeating: "0123456789", count: 60_000))
            for path in ["held", "sized"] {
                let url = "https://a.test/\(path)"
                #expect(try gateway.curl("--http2", "--data-binary", "@large", url).output == "ok")
                #expect(
                    try gateway.curl("--http2", "-H", "Content-Length:", "-T", "large", url).output == "ok")
            }
            let requests = try origin.requests()
            #expect(requests.map(\.body.count).sorted() == [0, 0, 5, 5, 600_000, 600_000, 600_000, 600_000])
            #expect(requests.allSatisfy { $0["Expect"] == nil })
            #expect(requests.flatMap(\.trailers).isEmpty)
            #expect(
                requests.filter { $0.line.contains("/sized") }.allSatisfy { $0["Transfer-Encoding"] == nil })
            try lab.expectVerified(requests.map { SignedRequest($0, by: "rfc9421", key: "shared") })
        }
    }

    @Test func anHTTP2OriginGetsWhatWasSigned() async throws {
        try await Lab.run { lab in
            let behind = try lab.origin(nil)
            let port = try lab.reservePort()
            _ = try lab.nginx(
                serving: lab.root.server("a.test"),
                """
                listen 127.0.0.1:\(port) ssl http2;
                location ~ . {
                    proxy_pass http://\(behind.address);
                    proxy_set_header Host $http_host; proxy_set_header X-Protocol $server_protocol;
                }
                """)
            let yaml = behind.yaml(signing: Self.signatures).replacing(
                behind.address, with: "127.0.0.1:\(port)")
            let gateway = try lab.gateway(secrets: ["psp/key": "shared"], yaml)
            for path in ["held", "sized"] {
                let request =
                    "POST /\(path)?a=1 HTTP/1.1\r\nHost: A.test:443\r\nTransfer-Encoding: chunked\r\n\r\n"
                #expect(try gateway.tunnel().exchange(request + "3\r\nabc\r\n0\r\n\r\n").body == "abc")
            }
            let requests = try behind.requests()
            #expect(requests.map { $0["X-Protocol"] } == ["HTTP/2.0", "HTTP/2.0"])
            try lab.expectVerified(requests.map { SignedRequest($0, by: "rfc9421", key: "shared") })
        }
    }

    @Test func aBodyOverTheLimitIsRefusedUnlessItStreams() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "note('head'); respond(str(len(body())))")
            let gateway = try gateway(in: lab, to: origin, limits: "signed_body_bytes: 1000")
            let over = String(repeating: "x", count: 1001)
            let announced = try gateway.begin(
                "POST /held", fields: ["Content-Length: 1001", "Expect: 100-continue"])
            #expect(try announced.response().line == "HTTP/1.1 413 body-too-large")
            let chunked = try gateway.begin("POST /held", fields: ["Transfer-Encoding: chunked"])
            #expect(try chunked.exchange("3e9\r\n\(over)\r\n").status == 413)
            #expect(
                try gateway.curl("--http2", "-d", over, "https://a.test/held").output.contains(
                    "body-too-large"))
            #expect(try origin.gotNoByte())

            let streamed = try gateway.begin("POST /streamed", fields: ["Content-Length: 1001"])
            try origin.note("head")
            #expect(try streamed.exchange(over).body == "1001")
            #expect(try origin.lastRequest()["Signature"] != nil)
            #expect(try gateway.call("POST /held", body: String(over.dropLast())).body == "1000")
        }
    }

    @Test func allHeldBodiesTogetherHaveALimitAndGiveTheirRoomBack() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: "body()\nif 'slow' in target: note('slow'); wait('go')\nrespond('ok')")
            let gateway = try gateway(in: lab, to: origin, limits: "held_bodies_bytes: 1500")
            let body = String(repeating: "x", count: 1000)
            let first = try gateway.begin("POST /held/slow", body: body)
            try origin.note("slow")
            #expect(try gateway.call("POST /held/refused", body: body).line == "HTTP/1.1 503 overloaded")
            let chunked = try gateway.begin("POST /held/refused", fields: ["Transfer-Encoding: chunked"])
            #expect(try chunked.exchange("3e8\r\n\(body)\r\n").status == 503)
            try origin.release("go")
            #expect(try first.response().body == "ok")

            // One that is given up halfway keeps nothing either.
            let abandoned = try gateway.begin("POST /held/refused", fields: ["Content-Length: 1400"])
            try abandoned.send(body)
            abandoned.finishSending()
            #expect(try abandoned.response().status == 400)
            #expect(try gateway.call("POST /held", body: String(repeating: "x", count: 1500)).body == "ok")
            #expect(try !origin.requests().contains { $0.line.contains("refused") })
        }
    }

    @Test func aBodyThatStopsOrWhoseCallerLosesItsAccessIsNotSigned() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            func yaml(_ more: String) -> String { origin.yaml(signing: Self.signatures, more) }
            let gateway = try lab.gateway(secrets: ["psp/key": "shared"], yaml(""))
            let fields = ["Content-Length: 4", "Expect: 100-continue"]
            let slow = try gateway.begin("POST /held", fields: fields)
            #expect(try slow.response().status == 100)
            #expect(try gateway.reload(yaml("callers: {other: {networks: 127.0.0.2}}")))
            #expect(try slow.exchange("body").status == 407)

            #expect(try gateway.reload(yaml("limits: {header_timeout: 2s}")))
            let stalled = try gateway.begin("POST /held", fields: fields)
            #expect(try stalled.response().status == 100)
            #expect(try stalled.exchange("bo").status == 408)
            #expect(try origin.gotNoByte())
        }
    }
}
