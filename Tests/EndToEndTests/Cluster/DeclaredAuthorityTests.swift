import PKI
import Support
import TestSupport
import Testing

/// A gateway that nobody runs `init` for, and the CA that its callers fetch.
struct DeclaredAuthorityTests {
    @Test func serveMakesItsKeychainAndFollowsTheCAsFiles() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let first = try Issued.root("First")
            let second = try Issued.root("Second")
            let admin = Admin(port: try lab.reservePort())
            let gateway = try lab.idleGateway()
            func deliver(_ authority: Issued) throws {
                try lab.scratch.write("tls.pem", authority.certificate.pem + authority.keyPEM)
            }
            try gateway.configure(
                """
                state: new/state
                keychain: {create: true}
                ca: {certificate: tls.pem}
                hosts: {a.test: {connect_to: \(origin.address)}}
                \(admin.setting)
                """)
            try deliver(lab.root.server("a.test"))
            #expect(try lab.scratch.pingate("serve").errors.contains("not a CA certificate"))
            #expect(!lab.scratch["new"].exists)

            try deliver(first)
            try gateway.start()
            #expect(try admin.get("/ca.pem").body == first.certificate.pem)
            #expect(
                try gateway.curl("https://a.test/", trusting: lab.file(first.certificate.pem)).output == "ok")

            try lab.scratch.write("tls.pem", second.certificate.pem + first.keyPEM)
            try admin.waitFor("watched_file_up{kind=\"authority\",name=\"ca\"}", toBe: 0)
            #expect(try admin.get("/ca.pem").body == first.certificate.pem)
            try deliver(second)
            let anchors = try lab.file(second.certificate.pem)
            try waitUntil("the second CA to sign") {
                try gateway.curl("https://a.test/", trusting: anchors).output == "ok"
            }
            #expect(try admin.get("/ca.pem").body == second.certificate.pem)

            try gateway.stop()
            try gateway.start()
            #expect(gateway.log("keychain-created").isEmpty)
        }
    }

    @Test func serveNeverMakesTheKeyToItsKeychain() throws {
        let scratch = try Scratch()
        try scratch.write("pingate.yaml", "keychain: {create: true}\nlisten: [0]")
        let outcome = try scratch.pingate("serve")
        #expect(outcome.status == 2)
        #expect(outcome.errors.contains("keychain.key"))
        #expect(try scratch.path.children().map(\.name) == ["pingate.yaml"])
    }

    @Test func replicasThatStartAtOnceEndUpWithOneKeychain() async throws {
        try await Lab.run { lab in
            try lab.scratch.write("keychain.key", String(repeating: "7", count: 64))
            try lab.scratch.write("secret", "sk")
            let replicas = try lab.replicas(of: lab.postgres(), "secrets: {psp/live: {file: ../secret}}")
            for replica in replicas {
                let config = "\(replica.name)/pingate.yaml"
                try lab.scratch.write(
                    config,
                    lab.scratch.read(config).replacing("keychain: {", with: "keychain: {create: true, "))
            }
            let processes = try replicas.map {
                lab.keep(try Subprocess([Project.binary.text, "serve"], in: lab.scratch[$0.name]))
            }
            for process in processes {
                try process.waitWhileRunning(for: "a replica") { process.errors.contains("\"serving\"") }
            }
            #expect(processes.count { $0.errors.contains("keychain-created") } == 1)
            #expect(try Set(replicas.map { try $0.admin.get("/ca.pem").body }) == [replicas[0].succeed("ca")])
            for replica in replicas {
                try replica.admin.waitFor("watched_file_up{kind=\"secret\",name=\"psp/live\"}", toBe: 1)
            }
        }
    }

    @Test func theCANeedsNoTokenAndHasBothDuringARotation() async throws {
        try await Lab.run { lab in
            let admin = Admin(port: try lab.reservePort())
            let gateway = try lab.gateway("\(admin.setting)\nmonitoring: {console: {token: pingate/console}}")
            try gateway.succeed(["ca", "rotate"])
            let bundle = try admin.get("/ca.pem", host: "pingate.pingate.svc").body
            #expect(bundle.ranges(of: "BEGIN CERTIFICATE").count == 2)
            #expect(try bundle == lab.scratch.read("ca.pem"))
            #expect(try admin.get("/metrics").status == 401)
        }
    }
}
