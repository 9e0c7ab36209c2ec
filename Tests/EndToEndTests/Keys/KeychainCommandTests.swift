import Foundation
import PKI
import Support
import TestSupport
import Testing

@Suite struct KeychainCommandTests {
    @Test(arguments: [false, true])
    func itemsBehaveTheSameWithAndWithoutAnAgent(hasAgent: Bool) async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            if hasAgent { _ = try lab.startAgent() }
            #expect(try lab.command("keychain status --json").object["agent"] as? Bool == hasAgent)
            let value = Array(0...UInt8.max) + [0x0A]
            #expect(try lab.scratch.pingate("keychain", "add", "psp/live", input: value).status == 0)
            #expect(try lab.command("keychain get psp/live").outputBytes == value)
            #expect(try lab.command("keychain add psp/live --json", input: "other").codes == [1, -25299])
            try lab.succeed("keychain set psp/live", input: "next")
            try lab.succeed("keychain update psp/live --change comment=rotated")
            #expect(try lab.succeed("keychain get psp/live") == "next")
            #expect(try lab.succeed("keychain list --attribute comment=rotated").contains("psp/live"))
            try lab.succeed("keychain delete psp/live")
            #expect(try lab.command("keychain get psp/live --json").codes == [1, -25300])
            #expect(try lab.command("keychain get psp").status == 2)
            #expect(
                try lab.command("keychain set a/b --json", input: String(repeating: "x", count: 1 << 20 + 1))
                    .codes == [2, -25302])

            for port in [443, 8443] {
                try lab.succeed(
                    "keychain add a.test/me --class internet-password --attribute port=\(port)",
                    input: "p\(port)")
            }
            #expect(
                try lab.succeed("keychain get a.test/me --class internet-password --attribute port=8443")
                    == "p8443")
            try lab.succeed("keychain add root --class certificate", input: lab.root.certificate.pem)
            #expect(
                try lab.command(
                    "keychain add again --class certificate --json", input: lab.root.certificate.pem
                ).codes == [1, -25299])
            try lab.succeed("keychain add signing --class key --exportable", input: lab.root.keyPEM)
            #expect(try lab.succeed("keychain get signing --class key") == lab.root.keyPEM)

            try lab.succeed("keychain verify")
            try lab.editKeychain(
                "UPDATE items SET body = substr(body, 2) WHERE rowid = (SELECT max(rowid) FROM items)")
            #expect(try lab.command("keychain verify --json").codes == [1, -26275])
            #expect(try lab.command("keychain get signing --class key --json").codes == [1, -26275])
        }
    }

    @Test func anIdleAgentLocksItselfAndStopsCleanly() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.succeed("keychain add a/guarded --protection when-unlocked", input: "1")
            try lab.succeed("keychain add a/usual", input: "2")
            let agent = try lab.startAgent()
            #expect(try lab.command("agent").errors.contains("already"))
            #expect(try lab.succeed("keychain get a/guarded") == "1")
            try lab.scratch.write("pingate.yaml", "keychain: {idle_lock: 1s}")
            try lab.succeed("agent reload")
            try waitUntil("the idle lock") {
                usleep(200_000)
                return try lab.command("keychain status --json").object["locked"] as? Bool == true
            }
            #expect(try lab.command("keychain get a/guarded --json").codes == [1, -25308])
            #expect(try lab.succeed("keychain get a/usual") == "2")
            agent.send(signal: SIGTERM)
            #expect(try agent.wait().status == 0)
            #expect(!lab.scratch["state/keychain/agent.sock"].exists)
        }
    }

    @Test func theAgentRefusesAnUnsafeHostWhenToldTo() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.scratch.write("pingate.yaml", "keychain: {refuse_unsafe_host: true}")
            chmod(lab.scratch["keychain.key"].text, 0o644)
            let outcome = try lab.command("agent")
            #expect(outcome.status == 2)
            #expect(outcome.errors.contains("unsafe host"))
        }
    }

    @Test(.needs(.root))
    func accessGroupsFollowThePeersUser() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.scratch.write(
                "pingate.yaml",
                "keychain: {agent_socket: agent.sock, access_groups: {billing: [\"60001\"], gateway: [\"60002\"]}}"
            )
            try lab.succeed("keychain add a/owners", input: "1")
            _ = try lab.startAgent()
            // The build folder may be closed to other users.
            try lab.scratch.shell(
                "ln \(Project.binary) pingate 2>/dev/null || cp \(Project.binary) pingate; chmod 755 .; chmod 644 pingate.yaml"
            )
            func run(as user: Int, _ line: String) throws -> Outcome {
                let become = ["setpriv", "--reuid=\(user)", "--regid=\(user)", "--clear-groups", "./pingate"]
                return try lab.scratch.run(
                    become + line.split(separator: " ").map(String.init) + ["--json"], input: Array("2".utf8))
            }
            #expect(try run(as: 60001, "keychain add a/theirs").codes == [0, 0])
            #expect(try run(as: 60001, "keychain get a/theirs").object["value"] as? String == "2")
            #expect(try lab.succeed("keychain list --group billing").contains("a/theirs"))
            #expect(try run(as: 60001, "keychain get a/owners").codes == [1, -25300])
            for line in [
                "keychain add a/b --group default", "keychain lock", "keychain verify", "agent reload",
            ] {
                #expect(try run(as: 60001, line).codes == [1, -34018], "\(line)")
            }
            for user in [60002, 60003] { #expect(try run(as: user, "keychain list").codes == [1, -34018]) }
        }
    }

    @Test func itemsMoveToAnotherGatewayOrUnderAPassphrase() async throws {
        try await Lab.run { lab in
            for folder in [".", "far", "third"] { try lab.succeed("init \(folder)") }
            try lab.write(try lab.root.issue("payments", as: .client), as: "c")
            try lab.scratch.write("pw", "for the journey")
            try lab.succeed("keychain add a/roams", input: "1")
            try lab.succeed(
                "keychain add a/stays --protection after-first-unlock-this-device-only", input: "2")
            try lab.succeed("identity import bank c.key c.crt --exportable")
            let key = try #require(
                try lab.command("keychain status --json --config far/pingate.yaml").object["public_key"]
                    as? String)
            #expect(
                try lab.command("keychain export for-far --to \(key) --json").object["exported"] as? [String]
                    == ["a/roams", "bank"])
            try lab.succeed("keychain export for-any --password-file pw")

            #expect(
                try lab.command("keychain import for-far --config third/pingate.yaml --json").codes == [
                    1, -25293,
                ])
            for (folder, source) in [("far", "for-far"), ("third", "for-any --password-file pw")] {
                let there = ["PINGATE_CONFIG": "\(folder)/pingate.yaml"]
                try lab.succeed("keychain import \(source)", environment: there)
                #expect(try lab.succeed("keychain get a/roams", environment: there) == "1")
                #expect(try lab.command("keychain get a/stays", environment: there).status == 1)
                try lab.succeed("identity csr bank", environment: there)
            }
        }
    }

    @Test func sealingStreamsAndATruncatedFileYieldsNothing() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            // More than either process may allocate.
            let pipeline =
                "ulimit -d 60000; head -c 100000000 /dev/zero | \(Project.binary) keychain seal | \(Project.binary) keychain open | wc -c"
            #expect(try lab.scratch.shell(pipeline).trimmed == "100000000")
            try lab.scratch.shell("head -c 200000 /dev/urandom > plain")
            try lab.succeed("keychain seal plain sealed")
            try lab.succeed("keychain rekey")
            try lab.succeed("keychain open sealed back")
            #expect(try lab.command("keychain open sealed back").errors.contains("exists already"))
            try lab.scratch.shell("cmp plain back; head -c 150000 sealed > short")
            #expect(try lab.command("keychain open short partial --json").codes == [1, -26275])
            #expect(
                try !lab.scratch.path.children().contains {
                    $0.name == "partial" || $0.name.hasPrefix(".pingate")
                })
        }
    }

    @Test(arguments: ["A=1\nURL=db://app:${A}@db\n", "{\"A\": \"old\",\n\"A\": \"new\"}"])
    func aMigrationThatCannotBeExactStoresAndRemovesNothing(contents: String) async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.scratch.write("app", contents)
            let outcome = try lab.command("keychain migrate app --remove")
            #expect(outcome.status != 0)
            #expect(outcome.errors.contains("app:2"))
            #expect(try lab.scratch.read("app") == contents)
            #expect(try lab.command("keychain get app/A --json").codes == [1, -25300])
        }
    }

    @Test func migrationRemovesOnlyWhatItStoredAndOnlyWhenAsked() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            let client = try lab.root.issue("payments", as: .client)
            try lab.scratch.write(".env", "# settings\nPORT=80\nAPI_KEY='s3 cret'\n")
            try lab.scratch.write("app.json", #"{"db": {"password": "p"}, "user": "u"}"#)
            try lab.scratch.write("pem/bank.key", client.keyPEM)
            try lab.scratch.write("pem/bank.crt", client.certificate.pem)
            try lab.scratch.write("pem/other.pem", try Issued.root("Other").certificate.pem)
            try lab.scratch.write("pem/README", "notes")
            try lab.succeed("keychain migrate .env app.json pem --dry-run --remove")
            #expect(try lab.command("keychain get env/API_KEY").status == 1)

            try lab.succeed("keychain add app/user", input: "someone else")
            #expect(try lab.command("keychain migrate app.json pem --remove --json").codes == [1, -25299])
            try lab.succeed("keychain migrate app.json pem --replace")
            #expect(try lab.scratch["pem"].children().count == 4)
            #expect(lab.scratch["app.json"].exists)
            #expect(
                try lab.command("keychain migrate app.json --only user --remove").errors.contains(
                    "kept app.json"))
            try lab.succeed("keychain migrate app.json pem --remove")
            #expect(try lab.scratch["pem"].children().map(\.name) == ["README"])
            #expect(!lab.scratch["app.json"].exists)
            try lab.succeed("keychain migrate .env --only API_KEY --service billing --remove")
            #expect(try lab.scratch.read(".env") == "# settings\nPORT=80\n")
            #expect(
                try ["billing/API_KEY", "app/db.password", "app/user"].map {
                    try lab.succeed("keychain get \($0)")
                } == ["s3 cret", "p", "u"])
            #expect(try lab.succeed("identity show bank --pem") == client.certificate.pem)
            #expect(try lab.succeed("keychain list --class certificate").contains("CN=Other"))
        }
    }
}
