import Foundation
import Support
import TestSupport
import Testing

/// Origins of `protocol: postgres` and `smtp` that do not go over to TLS as they should.
struct StartTLSRefusalTests {
    struct Opening: Sendable {
        let payload: String
        /// The origin's greeting, and then its replies.
        let says: [String]
        /// All that the origin may receive.
        let hears: String
        let refusal: String
        let detail: String

        static func postgres(_ answer: String, _ refusal: String, _ detail: String) -> Opening {
            Opening(
                payload: "postgres", says: ["", answer], hears: "\0\0\0\u{8}\u{4}\u{D2}\u{16}/",
                refusal: refusal, detail: detail)
        }

        static func smtp(_ says: [String], _ refusal: String, _ detail: String) -> Opening {
            let commands = ["EHLO [127.0.0.1]\r\n", "STARTTLS\r\n"].prefix(says.count - 1)
            return Opening(
                payload: "smtp", says: says, hears: commands.joined(), refusal: refusal, detail: detail)
        }
    }

    private static let hello = ["220-forged\r\n220 forged\r\n", "250-forged\r\n250 STARTTLS\r\n"]

    static let openings: [Opening] = [
        .postgres("N", "cleartext", "declined TLS"),
        .postgres("Sforged", "cleartext", "more in cleartext"),
        .postgres("Eforged", "connection-refused", "turned the connection away"),
        .postgres("HTTP/1.1 400 forged\r\n", "bad-response", "`protocol: bytes`"),
        .smtp(hello + ["454 forged\r\n"], "cleartext", "declined TLS, answering 454"),
        .smtp(["220 forged\r\n", "502 forged\r\n"], "cleartext", "declined TLS, answering 502"),
        .smtp(hello + ["220 go\r\n250 forged\r\n"], "cleartext", "more in cleartext"),
        .smtp(["554 forged\r\n"], "connection-refused", "answering 554"),
        .smtp(["* OK forged\r\n"], "bad-response", "`protocol: bytes`"),
    ]

    @Test(arguments: openings) func neitherSideHearsTheOther(opening: Opening) async throws {
        try await Lab.run { lab in
            let (origin, address) = try lab.cleartextOrigin(saying: opening.says)
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                listening: "{tunnel: \"127.0.0.1:\(port)\", to: \"a.test:1000\"}",
                "hosts: {a.test: {connect_to: \(address), protocol: \(opening.payload), transport: {cleartext: true}}}"
            )
            let wire = try Wire(port: port)
            try? wire.send("the caller's password\r\n")
            #expect(try wire.readToEnd().isEmpty)

            if opening.refusal == "cleartext" {
                let record = try #require(gateway.violations(atLeast: 1).first)
                #expect(record.kind == "cleartext")
                #expect(record.detail.contains(opening.detail))
            } else {
                let fault = try #require(gateway.waitForLog("fault").first)
                #expect(fault["fault"] as? String == opening.refusal)
                #expect((fault["detail"] as? String ?? "").contains(opening.detail))
            }
            #expect(!gateway.logText.contains("forged"))
            try origin.waitWhileRunning(for: "the connection to end") { origin.output.hasSuffix("\n") }
            let heard: [String] = try origin.output.decodedLines()
            #expect(heard == [opening.hears])
        }
    }

    @Test func cleartextThatComesOnlyAfterTheHelloIsRefusedToo() async throws {
        try await Lab.run { lab in
            let (_, address) = try lab.cleartextOrigin(saying: Self.hello + ["220 go\r\n", "250 forged\r\n"])
            try lab.idleGateway().configure("hosts: {a.test: {connect_to: \(address), protocol: smtp}}")
            let outcome = try lab.scratch.pingate("probe", "a.test:587")
            #expect(outcome.output.contains("refused: cleartext"))
            #expect(outcome.errors.contains("more in cleartext"))
        }
    }

    @Test func aSilentOriginIsGivenUp() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            try lab.idleGateway().configure(
                "limits: {handshake_timeout: 1s}\nhosts: {a.test: {connect_to: \(origin.address), protocol: smtp}}"
            )
            let outcome = try lab.scratch.pingate("probe", "a.test:465")
            #expect(outcome.output.contains("refused: connection-timeout"))
            #expect(outcome.errors.contains("`protocol: bytes`"))
            #expect(try origin.sawNothing())
        }
    }

    @Test(arguments: ["postgres", "smtp"]) func otherListenersRefuseWithoutConnecting(payload: String)
        async throws
    {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let socks = try lab.reservePort()
            let gateway = try lab.gateway(
                listening: "{socks: \"127.0.0.1:\(socks)\"}",
                "hosts: {a.test: {connect_to: \(origin.address), protocol: \(payload)}}")
            let answer = try gateway.connect()
            try gateway.expectRefusal(answer, 403, .denied)
            #expect(answer.body.contains("`tunnel` listener"))
            let request = "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"
            #expect(try gateway.wire().exchange(request).line == "HTTP/1.1 403 denied")

            let wire = try Wire(port: socks)
            try wire.send("\u{5}\u{1}\0\u{5}\u{1}\0\u{3}\u{6}a.test\u{1}\u{BB}")
            #expect(try wire.read(count: 4) == "\u{5}\0\u{5}\u{2}")
            #expect(try origin.connections().isEmpty)
        }
    }
}

extension Lab {
    /// An origin that sends the first of `words` at once, and one more for each thing that it receives.
    func cleartextOrigin(saying words: [String]) throws -> (process: Subprocess, address: String) {
        let port = try reservePort()
        let script = Project.root.resolving("Tests/Peers/cleartext_origin.py").text
        let process = keep(
            try Subprocess([Self.python, "-S", script, String(port)] + words, in: scratch.path))
        try process.waitWhileRunning(for: "the origin to listen") { process.errors.contains("ready") }
        return (process, "127.0.0.1:\(port)")
    }
}
