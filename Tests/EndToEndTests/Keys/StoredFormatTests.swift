import PKI
import Support
import TestSupport
import Testing

/// Opens files that the first release wrote. They must never be made again with a later build.
///
/// No test here verifies a certificate from them, so none depends on the date.
struct StoredFormatTests {
    private static let keychainFile = "state/keychain/keychain.db"
    private static let certificateDigest = "eec2a3e2f66eb1c1a7d3b7a06ab20d506fd76ae3860b3deb11b652544e2b5063"

    @Test func theKeychainOpensWhole() async throws {
        try await Lab.run { lab in
            try installKeychain(in: lab)
            #expect(try lab.succeed("keychain verify").contains("4 items are intact\n"))
            try expectSecretAndIdentity(in: lab)
            let authority = try #require(try certificate(in: lab.succeed("ca")))
            #expect(authority.subject == "CN=pingate CA 927988e3")

            try lab.succeed("keychain set psp/new", input: "added")
            #expect(try lab.succeed("keychain verify").contains("5 items are intact\n"))
        }
    }

    @Test func itsIdentityGainsVersionsAndATrailInTheSameFormat() async throws {
        try await Lab.run { lab in
            try installKeychain(in: lab)
            let released = try lab.show()
            #expect(released["trail"].items.isEmpty)
            try lab.write(lab.root.issue("new", as: .client), as: "new")
            try lab.succeed("identity import payments new.key new.crt")
            #expect(try lab.show()["versions"][1]["pin"].text == released["pin"].text)
            #expect(try lab.trail() == ["import current"])
            #expect(try lab.succeed("keychain verify").contains("4 items are intact\n"))
        }
    }

    @Test func theLoginStillHasItsRefreshToken() async throws {
        try await Lab.run { lab in
            let server = try lab.origin(.init(serving: lab.root.server("auth.test")))
            try installKeychain(
                in: lab,
                """
                credentials:
                  bank:
                    type: oauth2
                    grant: refresh_token
                    client_id: gateway
                    token_url: https://auth.test/token
                    revocation_url: https://auth.test/revoke
                hosts: {auth.test: {connect_to: \(server.address), anchors: [root.pem]}}
                """)
            #expect(try lab.succeed("logout bank").contains("revoked and deleted"))
            #expect(try server.requests().contains { $0.body.contains("token=test-refresh") })
        }
    }

    @Test func theExportImportsWhole() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try install("export-1.sealed", in: lab)
            try lab.succeed("keychain import export-1.sealed --password-file passphrase")
            try expectSecretAndIdentity(in: lab)
        }
    }

    @Test func theSealedFilesOpenWhole() async throws {
        try await Lab.run { lab in
            try installKeychain(in: lab)
            try install("file-1.sealed", in: lab)
            try install("own-file-1.sealed", in: lab)
            // Long enough for two chunks.
            let numbers = (1...15_000).map { "\($0)\n" }.joined()
            #expect(try lab.succeed("keychain open file-1.sealed --password-file passphrase") == numbers)
            #expect(try lab.succeed("keychain open own-file-1.sealed") == "for this keychain\n")
        }
    }

    @Test(arguments: ["keychain list", "keychain set psp/live", "keychain verify --discard-damaged"])
    func aNewerKeychainIsRefusedUntouched(command: String) async throws {
        try await Lab.run { lab in
            try installKeychain(in: lab)
            try lab.editKeychain("PRAGMA user_version = 2")
            let before = try lab.scratch[Self.keychainFile].read(limit: 1 << 20)
            let outcome = try lab.command(command, input: "other")
            #expect(outcome.status != 0)
            #expect(outcome.errors.contains("from a newer pingate"))
            #expect(try lab.scratch[Self.keychainFile].read(limit: 1 << 20) == before)
        }
    }

    @Test(arguments: [("file-1.sealed", "open newer opened"), ("export-1.sealed", "import newer")])
    func aNewerSealedFileIsRefusedUntouched(name: String, command: String) async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try install(name, in: lab)
            var newer = try fixture(name)
            let versionOffset = "pingate sealed\n".utf8.count
            newer[versionOffset] = 2
            try lab.scratch.write("newer", bytes: newer)
            let outcome = try lab.command("keychain \(command) --password-file passphrase")
            #expect(outcome.status != 0)
            #expect(outcome.errors.contains("is in format 2"))
            #expect(try lab.scratch["newer"].read(limit: 1 << 20) == newer)
            #expect(!lab.scratch["opened"].exists)
            #expect(try !lab.succeed("keychain list").contains("psp/live"))
        }
    }

    private func expectSecretAndIdentity(in lab: Lab) throws {
        #expect(try lab.succeed("keychain get psp/live") == "not-a-real-key")
        let stored = try #require(try certificate(in: lab.succeed("keychain get payments --class identity")))
        #expect(stored.der.sha256.hex == Self.certificateDigest)
        // A request is signed with the private key.
        try lab.scratch.write("request.csr", try lab.succeed("identity csr payments"))
        let verdict = try lab.scratch.shell("openssl req -in request.csr -noout -verify 2>&1")
        #expect(verdict.contains("verify OK"))
    }

    private func certificate(in pem: String) throws -> Certificate? {
        let blocks = try PEMBlock.all(in: Array(pem.utf8), from: "output")
        return blocks.first { $0.label == "CERTIFICATE" }.flatMap { Certificate(der: $0.der) }
    }

    private func installKeychain(in lab: Lab, _ configuration: String = "") throws {
        try install("keychain-1.db", as: Self.keychainFile, in: lab)
        try lab.scratch.write("pingate.yaml", "keychain: {passphrase_file: passphrase}\n" + configuration)
    }

    /// Copies a fixture into the lab, with the file `passphrase` that opens it.
    private func install(_ name: String, as path: String? = nil, in lab: Lab) throws {
        try lab.scratch.write(path ?? name, bytes: try fixture(name))
        try lab.scratch.write("passphrase", "a passphrase for tests only\n")
    }

    private func fixture(_ name: String) throws -> [UInt8] {
        try Project.root.resolving("Tests/Fixtures/\(name)").read(limit: 1 << 20)
    }
}
