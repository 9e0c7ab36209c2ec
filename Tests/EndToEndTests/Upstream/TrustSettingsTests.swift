import PKI
import Support
import TestSupport
import Testing

/// Settings of a rule that the evaluator's own tests cover, followed from the file to the wire.
struct TrustSettingsTests {
    /// A certificate's signed timestamp from one log, behind its length (RFC 6962, 3.2).
    private func timestamp(of certificate: Certificate, from log: PrivateKey) throws -> [UInt8] {
        let time: [UInt8] = withUnsafeBytes(of: Timestamp.now.milliseconds.bigEndian) { Array($0) }
        let entry: [UInt8] = [0, 0, 0] + certificate.der.behindLength
        let signature = try log.sign(
            [0, 0] + time + entry + [0, 0], using: SignatureScheme(digest: .sha256))
        let parts: [[UInt8]] = [[0], log.publicKey.pin.digest, time, [0, 0, 4, 3], signature.behindLength]
        return Array(parts.joined()).behindLength
    }

    @Test(arguments: ["-tls1_2", "-tls1_3"], [1, 2])
    func timestampsFromTheHandshakeCount(version: String, sent: Int) async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test")
            let logs = try (0..<2).map { _ in try PrivateKey(generating: .ec(bits: 256)) }
            let entries = logs.map { #"{"key": "\#($0.publicKey.der.base64)", "state": {"usable": {}}}"# }
            try lab.scratch.write(
                "logs.json", #"{"operators": [{"name": "x", "logs": [\#(entries.joined(separator: ","))]}]}"#)
            let list = try logs.prefix(sent).flatMap { try timestamp(of: served.certificate, from: $0) }
            // The messages that the extension may be in, and its number.
            let head: [UInt8] = [0, 0, 0x11, 0x80, 0, 18]
            let info = PEMBlock(label: "SERVERINFOV2 FOR SCT", der: head + list.behindLength.behindLength)
            let server = try OpenSSLServer(
                in: lab, folder: lab.scratch.path,
                "-cert \(lab.file(served.chainPEM + served.keyPEM)) -serverinfo \(lab.file(info.text)) "
                    + "-CAfile root.pem -verify 3 -www \(version)")
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                """
                transparency_logs: logs.json
                hosts:
                  a.test: {connect_to: \(server.address), identity: payments, transport: {transparency: true}}
                """)
            if sent == 2 {
                #expect(try gateway.connect().status == 200)
                try waitUntil("the identity") { server.log.contains("payments") }
            } else {
                try gateway.expectRefusal(gateway.connect(), 502, .transparency)
                #expect(!server.log.contains("payments"))
            }
        }
    }

    @Test func strictAndLifetimeLimitsApplyOnlyWhereARuleSaysSo() async throws {
        try await Lab.run { lab in
            let served = try lab.root.server(
                "a.test", "strict.test", "short.test", "under_score.test",
                validity: (.now - .days(1))...(.now + .days(400)))
            let origin = try lab.origin(.init(serving: served))
            let gateway = try lab.gateway(
                environment: ["SSL_CERT_FILE": lab.scratch["root.pem"].text],
                """
                defaults: {anchors: system, connect_to: \(origin.address)}
                hosts:
                  strict.test: {strict: true}
                  short.test: {lifetime_limits: true}
                  a.test: {lifetime_limits: true, anchors: root.pem}
                """)
            for (host, words) in [("strict.test", "letters, digits"), ("short.test", "limit of 398 days")] {
                let refusal = try gateway.connect("\(host):443")
                #expect(refusal.line == "HTTP/1.1 502 invalid-chain", "\(refusal)")
                #expect(refusal.body.contains(words), "\(refusal)")
            }
            #expect(try origin.sawNothing())
            #expect(try gateway.connect("a.test:443").status == 200)
        }
    }
}

extension [UInt8] {
    fileprivate var behindLength: [UInt8] { [UInt8(count >> 8), UInt8(count & 0xFF)] + self }
}
