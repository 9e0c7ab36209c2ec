import Foundation
import Support
import TestSupport
import Testing

/// smtplib, through a `tunnel` listener, to an aiosmtpd that requires STARTTLS and a client certificate.
struct SMTPOriginTests {
    /// The server as `mail.test`, behind a gateway that has the identity `mailer`.
    private struct Site {
        let server: Subprocess
        let gateway: Gateway
        private let tunnelPort: UInt16

        init(in lab: Lab, _ settings: String) throws {
            let port = try lab.reservePort()
            let served = try lab.root.server("mail.test")
            let identity = try lab.file(served.chainPEM + served.keyPEM)
            let script = Project.root.resolving("Tests/Peers/smtp_server.py").text
            let server = try Subprocess(
                [Project.toolsPython.text, script, String(port), identity, "root.pem"], in: lab.scratch.path,
                environment: Lab.peerEnvironment)
            try server.waitWhileRunning(for: "aiosmtpd to listen") { server.output.contains("ready") }
            self.server = server
            tunnelPort = try lab.reservePort()
            gateway = try lab.gateway(
                identities: ["mailer": lab.root.issue("mailer", as: .client)],
                listening: "{tunnel: \"127.0.0.1:\(tunnelPort)\", to: \"mail.test:587\"}",
                "hosts: {mail.test: {protocol: smtp, connect_to: \"127.0.0.1:\(port)\", \(settings)}}")
        }

        /// Its output is the greeting that the client got.
        func sendMail() throws -> Outcome {
            try gateway.python(
                """
                import smtplib
                client = smtplib.SMTP(local_hostname="app.test", timeout=60)
                print(client.connect("127.0.0.1", \(tunnelPort))[1].decode())
                client.sendmail("billing@app.test", "partner@mail.test", "Invoice 7")
                client.quit()
                """)
        }
    }

    @Test func mailArrivesUnderTheIdentityAndTheCleartextGreetingIsNotPassedOn() async throws {
        try await Lab.run { lab in
            let site = try Site(in: lab, "identity: mailer, pins: {ca: \(lab.root.certificate.pin)}")
            let outcome = try site.sendMail()
            #expect(outcome.status == 0, "\(outcome)")
            #expect(outcome.output == "mail.test ESMTP pingate\n")
            #expect(site.server.output == "ready\nmailer app.test Invoice 7\n")
            #expect(
                try site.gateway.succeed(["probe", "mail.test:587"]).contains("\(lab.root.certificate.pin)"))
        }
    }

    @Test func noMailGoesWithoutTheIdentity() async throws {
        try await Lab.run { lab in
            let site = try Site(in: lab, "identity: none")
            #expect(try site.sendMail().status != 0)
            #expect(site.server.output == "ready\n")
        }
    }

    @Test func anOriginThatFailsItsPinsGetsNoMailAndItsCallerNoGreeting() async throws {
        try await Lab.run { lab in
            let stranger = try Issued.root("Stranger").certificate.pin
            let site = try Site(in: lab, "identity: mailer, pins: {ca: \(stranger)}")
            #expect(try site.sendMail().output.isEmpty)
            #expect(try site.gateway.violations(atLeast: 1).map(\.kind) == ["pin-mismatch"])
            #expect(site.server.output == "ready\n")
        }
    }
}
