import Foundation
import PKI
import Support
import TestSupport
import Testing

@Suite struct InitTests {
    @Test func initMakesAPrivateKeychainAndNeverOverwrites() async throws {
        try await Lab.run { lab in
            try lab.succeed("init site")
            let modes = try lab.scratch.shell(
                "cd site; stat -c %a keychain.key device.secret state state/keychain state/keychain/keychain.db"
            )
            #expect(modes.split(separator: "\n") == ["600", "600", "700", "700", "600"])
            #expect(try lab.succeed("ca --config site/pingate.yaml") == lab.scratch.read("site/ca.pem"))
            let before = try lab.bytes(beneath: "site")
            let again = try lab.command("init site")
            #expect(again.status == 2)
            #expect(again.errors.contains("never overwrites"))
            #expect(try lab.bytes(beneath: "site") == before)
        }
    }

    @Test func aFailedInitLeavesNothingAndAWrittenConfigurationIsKept() async throws {
        try await Lab.run { lab in
            try lab.write(try lab.root.server("a.test"), as: "leaf")
            #expect(
                try lab.command("init site --ca leaf.key --ca leaf.crt").errors.contains(
                    "not a CA certificate"))
            try lab.scratch.write("site/pingate.yaml", "state: data\nkeychain: {key_file: short.key}\n")
            try lab.scratch.write("site/short.key", "too short")
            #expect(try lab.command("init site").status == 2)
            #expect(try lab.scratch["site"].children().map(\.name) == ["pingate.yaml", "short.key"])
            try lab.scratch.write("site/short.key", String(repeating: "long enough ", count: 4))
            try lab.succeed("init site")
            #expect(lab.scratch["site/data/keychain"].isFolder)
            #expect(!lab.scratch["site/keychain.key"].exists)
        }
    }

    @Test func aPassphraseComesFromAFileACredentialOrTheTerminal() async throws {
        try await Lab.run { lab in
            try lab.scratch.write("phrase", "correct horse\n")
            try lab.scratch.write("credentials/pingate-passphrase", "\u{FEFF}correct horse\r\n")
            try lab.scratch.write("wrong", "battery staple")
            try lab.succeed("init", environment: ["PINGATE_PASSPHRASE_FILE": "phrase"])
            #expect(!lab.scratch["keychain.key"].exists)
            try lab.succeed(
                "keychain add a/b", input: "hidden", environment: ["CREDENTIALS_DIRECTORY": "credentials"])
            #expect(
                try lab.command("keychain get a/b --json", environment: ["PINGATE_PASSPHRASE_FILE": "wrong"])
                    .codes == [1, -25293])
            #expect(try lab.command("keychain get a/b").errors.contains("PINGATE_PASSPHRASE_FILE"))
            let typist = """
                import os, pty, sys
                child, terminal = pty.fork()
                if child == 0: os.execv(sys.argv[1], sys.argv[1:])
                seen = b""
                while not seen.endswith(b": "): seen += os.read(terminal, 100)
                os.write(terminal, b"correct horse\\n")
                while b"hidden" not in seen: seen += os.read(terminal, 100)
                print(seen.decode())
                """
            let screen = try lab.scratch.run([
                Lab.python, "-c", typist, Project.binary.text, "keychain", "get", "a/b",
            ])
            #expect(screen.status == 0, "\(screen)")
            #expect(screen.output.contains("passphrase"), "\(screen)")
            #expect(!screen.output.contains("horse"), "\(screen)")
        }
    }

    @Test func aNewerKeychainIsRefusedUntouched() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.editKeychain("PRAGMA user_version = 99")
            let before = try lab.scratch["state/keychain/keychain.db"].read(limit: 1 << 20)
            let outcome = try lab.command("keychain set a/b", input: "v")
            #expect(outcome.status == 2)
            #expect(outcome.errors.contains("newer pingate"))
            #expect(try lab.scratch["state/keychain/keychain.db"].read(limit: 1 << 20) == before)
        }
    }
}

extension Lab {
    func editKeychain(_ sql: String) throws {
        let script =
            "import sqlite3, sys; db = sqlite3.connect('state/keychain/keychain.db'); db.executescript(sys.argv[1]); db.close()"
        let outcome = try scratch.run([Lab.python, "-c", script, sql])
        guard outcome.status == 0 else { throw Problem("\(outcome)") }
    }
}
