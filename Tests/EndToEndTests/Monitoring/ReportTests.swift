import Foundation
import PKI
import Support
import TestSupport
import Testing

struct ReportTests {
    static func header(_ name: String = "Public-Key-Pins", reportingTo uri: String) -> String {
        let pins = [1, 2].map { "pin-sha256=\"\(Lab.strayPin($0).digest.base64)\"" }.joined(separator: "; ")
        return "Host: a.test\n\(name): max-age=600; includeSubDomains; \(pins); report-uri=\"\(uri)\"\n"
    }

    @Test func aReportThatOneAddressRefusesStillGoesToTheNext() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let receiver = try lab.origin(
                .init(serving: lab.root.server("r.test")), script: "body(); respond('', 400)")
            let gateway = try lab.idleGateway()
            let pins = [1, 2].map { "<string>\(Lab.strayPin($0).digest.base64)</string>" }.joined()
            try lab.scratch.write(
                "pins/a.plist",
                """
                <plist><dict><key>TSKConfiguration</key><dict><key>TSKPinnedDomains</key><dict><key>a.test</key><dict>
                <key>TSKPublicKeyHashes</key><array>\(pins)</array>
                <key>TSKReportUris</key><array><string>https://r.test/1</string><string>https://r.test/2</string></array>
                </dict></dict></dict></dict></plist>
                """)
            try gateway.configure(
                "hosts: {a.test: {connect_to: \(origin.address)}, r.test: {connect_to: \(receiver.address)}}")
            try gateway.start()
            try gateway.expectRefusal(gateway.connect("a.test:443"), 502, .pinMismatch)
            try gateway.waitForLog("sink-dropped", count: 2)
            #expect(try receiver.requests().map(\.line).sorted() == ["POST /1 HTTP/1.1", "POST /2 HTTP/1.1"])
        }
    }

    @Test func aMismatchIsReportedOnceAsRFC7469Says() async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("www.a.test")
            let origin = try lab.origin(.init(serving: served))
            let receiver = try lab.origin(.init(serving: lab.root.server("r.test")))
            let gateway = try lab.idleGateway()
            try lab.scratch.write("pins/a.txt", Self.header(reportingTo: "https://r.test/hpkp?key=1"))
            try gateway.configure(
                "hosts: {www.a.test: {connect_to: \(origin.address)}, r.test: {connect_to: \(receiver.address)}}"
            )
            try gateway.start()
            for _ in 1...2 { try gateway.expectRefusal(gateway.connect("www.a.test:443"), 502, .pinMismatch) }
            let post = try receiver.posts(atLeast: 1)[0]
            let report = try Document(parsing: post.body)
            #expect(post.line == "POST /hpkp?key=1 HTTP/1.1")
            #expect(post["Content-Type"] == "application/json")
            #expect(report["hostname"].text == "www.a.test")
            #expect(report["port"].number == 443)
            #expect(report["noted-hostname"].text == "a.test")
            #expect(report["include-subdomains"].flag == true)
            #expect(report["served-certificate-chain"].items.map(\.text) == [served.certificate.pem])
            #expect(
                report["validated-certificate-chain"].items.map(\.text) == [
                    served.certificate.pem, lab.root.certificate.pem,
                ])
            #expect(report["known-pins"][0].text == "pin-sha256=\"\(Lab.strayPin(1).digest.base64)\"")
            #expect(
                ["date-time", "effective-expiration-date"].allSatisfy {
                    Timestamp(rfc3339: report[$0].text ?? "") != nil
                })
            try gateway.stop()
            #expect(try receiver.requests().count == 1)
            #expect(try origin.sawNothing())
        }
    }

    @Test func trustKitReportsGoToTheFilesAddressAlone() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let receiver = try lab.origin(.init(serving: lab.root.server("r.test")))
            let gateway = try lab.idleGateway()
            let admin = try lab.admin()
            try lab.scratch.write(
                "pins/Info.plist",
                """
                <plist><dict><key>TSKConfiguration</key><dict><key>TSKPinnedDomains</key><dict><key>a.test</key><dict>
                <key>TSKEnforcePinning</key><false/>
                <key>TSKPublicKeyHashes</key><array><string>\(Lab.strayPin(1).digest.base64)</string></array>
                <key>TSKReportUris</key><array><string>https://r.test/tk</string></array>
                </dict></dict></dict></dict></plist>
                """)
            try gateway.configure(
                "hosts: {a.test: {connect_to: \(origin.address)}, r.test: {connect_to: \(receiver.address)}}\n"
                    + admin.setting)
            try gateway.start()
            #expect(try gateway.fetch().status == 200)
            let report = try Document(parsing: receiver.posts(atLeast: 1)[0].body)
            #expect(report["validation-result"].number == 1)
            #expect(report["enforce-pinning"].flag == false)
            #expect(try admin.api("status")["sinks"].items.map { $0["name"].text } == ["reports:r.test:443"])
        }
    }

    @Test(arguments: [true, false]) func aReportToTheMismatchingHostMakesNoLoop(isEnforced: Bool) async throws
    {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "respond(body() or 'ok'); close()")
            let gateway = try lab.idleGateway()
            let admin = try lab.admin()
            try lab.scratch.write(
                "pins/a.txt",
                Self.header(
                    isEnforced ? "Public-Key-Pins" : "Public-Key-Pins-Report-Only",
                    reportingTo: "https://a.test/r"))
            try gateway.configure("hosts: {a.test: {connect_to: \(origin.address)}}\n" + admin.setting)
            try gateway.start()
            #expect(try gateway.connect().status == (isEnforced ? 502 : 200))
            let sink = "{sink=\"reports:a.test:443\"}"
            try waitUntil("reports") {
                try admin.metric("sink_\(isEnforced ? "failures" : "delivered")_total\(sink)") ?? 0
                    >= (isEnforced ? 2 : 1)
            }
            try gateway.stop()
            #expect(try gateway.violations().map { "\($0.kind) \($0.count)" } == ["pin-mismatch 1"])
            #expect(
                try isEnforced ? origin.sawNothing() : origin.requests().map(\.line) == ["POST /r HTTP/1.1"])
        }
    }

    @Test func aPinFileCannotBorrowAnIdentityOrReachAPrivateAddress() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let bank = try lab.origin(
                .init(serving: lab.root.server("bank.test", "inside.test"), clientsFrom: lab.root))
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("payments", lab.root.issue("payments", as: .client))
            try lab.scratch.write("hosts", "127.0.0.1 inside.test\n")
            try lab.scratch.write("pins/a.txt", Self.header(reportingTo: "https://bank.test/transfer"))
            try gateway.configure(
                "hosts: {a.test: {connect_to: \(origin.address)}, bank.test: {connect_to: \(bank.address), identity: payments}}"
            )
            try gateway.start()
            _ = try gateway.connect()
            try gateway.waitForLog("sink-failed")
            try lab.scratch.write("pins/a.txt", Self.header(reportingTo: "https://inside.test:\(bank.port)/"))
            #expect(try gateway.reload())
            _ = try gateway.connect()
            let errors = try gateway.waitForLog("sink-failed", count: 2).map { $0["error"] as? String ?? "" }
            #expect(errors[0].contains("never sent under an identity"), "\(errors)")
            #expect(errors[1].contains("private-address"), "\(errors)")
            #expect(try bank.connections().isEmpty)
        }
    }
}
