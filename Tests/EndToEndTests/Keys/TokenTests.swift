import Addresses
import Foundation
import PKI
import Support
import TestSupport
import Testing

@Suite(.needs(.softHSM)) struct TokenTests {
    private let uri = "pkcs11:token=bank?module-path=\(Lab.softHSM ?? "")"

    @Test func keysThatNeverLeaveTheTokenCompleteHandshakes() async throws {
        try await Lab.run { lab in
            let environment = try lab.makeToken()
            let gateway = try lab.idleGateway()
            let types = ["p256", "p521", "rsa2048", "ed25519"]
            let hosts = try types.flatMap { ["\($0).a.test", "\($0).b.test"] }.map {
                try HostName(parsing: $0)
            }
            let served = try lab.root.issue("origin", as: .server(hosts))
            let modern = try lab.nginx(serving: served, clientsFrom: lab.root)
            let older = try lab.nginx(serving: served, clientsFrom: lab.root, "ssl_protocols TLSv1.2;")
            var rules = "keychain: {token_paths: [tokens, softhsm2.conf]}\nhosts:\n"
            for type in types {
                try lab.succeed("identity generate \(type) --type \(type) --token \(uri) --pin-file pin")
                try lab.certify(type, subject: "CN=\(type)")
                rules += "  \(type).a.test: {connect_to: \(modern.address), identity: \(type)}\n"
                rules += "  \(type).b.test: {connect_to: \(older.address), identity: \(type)}\n"
            }
            try gateway.configure(rules)
            try gateway.start(environment: environment)
            for type in types {
                for zone in ["a", "b"] {
                    #expect(try gateway.curl("https://\(type).\(zone).test/").output == "hello CN=\(type)")
                }
            }
            #expect(try lab.command("keychain get p256 --class identity --json").codes == [1, -25316])
            #expect(
                try lab.command("keychain export out --password-file pin --json").object["exported"]
                    as? [String] == [])
        }
    }

    /// As on a signing card, the token holds only the private half, which wants the PIN for each signature.
    @Test(arguments: [KeyAlgorithm.rsa(bits: 2048), .ec(bits: 256)])
    func aLonePrivateKeyThatAlwaysAuthenticatesWorks(algorithm: KeyAlgorithm) async throws {
        try await Lab.run { lab in
            let environment = try lab.makeToken()
            let nginx = try lab.nginx(serving: try lab.root.server("a.test", "b.test"), clientsFrom: lab.root)
            let gateway = try lab.idleGateway()
            try lab.write(try lab.root.issue("card", as: .client, key: algorithm), as: "card")
            try lab.write(try lab.root.issue("other", as: .client), as: "other")
            try lab.scratch.shell(
                """
                openssl pkey -in card.key -outform DER -out card.der
                SOFTHSM2_CONF=softhsm2.conf pkcs11-tool --module \(Lab.softHSM ?? "") --token-label bank --login \
                    --pin 123456 --write-object card.der --type privkey --id 01 --usage-sign --always-auth
                """)
            let options = "--token \(uri) --pin-file pin"
            let wrong = try lab.command("identity import bank other.crt \(options)")
            #expect(wrong.errors.contains("none of the certificates"))
            try lab.succeed("identity import bank other.crt card.crt \(options)")
            try gateway.configure("hosts: {\"*.test\": {connect_to: \(nginx.address), identity: bank}}")
            try gateway.start(environment: environment)
            #expect(try gateway.curl("https://a.test/").output == "hello CN=card")
            #expect(try gateway.curl("https://b.test/").output == "hello CN=card")
        }
    }

    /// The key was in the token before the keychain knew of it.
    @Test func anRSAKeyWithoutPSSGetsTLS12() async throws {
        try await Lab.run { lab in
            let environment = try lab.makeToken(mechanisms: "CKM_RSA_PKCS")
            let nginx = try lab.nginx(
                serving: try lab.root.server("a.test", "strict.test"), clientsFrom: lab.root)
            let gateway = try lab.idleGateway()
            try lab.write(try lab.root.issue("card", as: .client, key: .rsa(bits: 2048)), as: "card")
            try lab.scratch.shell(
                "SOFTHSM2_CONF=softhsm2.conf softhsm2-util --import card.key --token bank --label card --id 01 --pin 123456"
            )
            try lab.succeed(
                "identity import bank card.crt --token \(uri.replacing("?", with: ";object=card?")) --pin-file pin"
            )
            try gateway.configure(
                """
                hosts:
                  a.test: {connect_to: \(nginx.address), identity: bank}
                  strict.test: {connect_to: \(nginx.address), identity: bank, transport: {min_tls: "1.3"}}
                """)
            try gateway.start(environment: environment)
            #expect(try gateway.curl("https://a.test/").output == "hello CN=card")
            let refusal = try gateway.connect("strict.test:443")
            #expect(refusal.status != 200, "\(refusal)")
            #expect(refusal.body.contains("PSS"), "\(refusal)")
            #expect(try nginx.requests().map(\.version) == ["TLSv1.2"])
        }
    }

    @Test func aTokenUnlocksTheKeychainAndProvesPresence() async throws {
        try await Lab.run { lab in
            let environment = try lab.makeToken()
            try lab.succeed("init")
            try lab.succeed("keychain rekey --new-token \(uri) --new-pin-file pin")
            #expect(try lab.command("keychain list").errors.contains("keychain.token"))
            try lab.scratch.write("pingate.yaml", "keychain: {token: \"\(uri)\", pin_file: wrong}")
            #expect(try lab.command("keychain list --json").codes == [1, -25293])
            try lab.scratch.write("pingate.yaml", "keychain: {token: \"\(uri)\", pin_file: pin}")
            try lab.succeed("keychain enroll --new-token \(uri) --new-pin-file pin")
            try lab.succeed("keychain add a/b --presence any --presence-file pin", input: "hidden")
            try lab.succeed("identity generate bank --token \(uri) --pin-file pin")

            // The agent stays logged in to sign, which must not stand in for the PIN.
            _ = try lab.startAgent(environment: environment)
            try lab.succeed("identity csr bank")
            #expect(try lab.command("keychain get a/b --presence-file wrong --json").codes == [1, -25293])
            #expect(try lab.command("keychain get a/b --json").codes == [1, -25315])
            #expect(try lab.succeed("keychain get a/b --presence-file pin") == "hidden")
            try lab.succeed("identity csr bank")
            let leak = try lab.command(
                "identity generate other --token pkcs11:token=bank?pin-value=123456 --pin-file pin")
            #expect(leak.status == 2)
            #expect(!leak.errors.contains("123456"))
        }
    }

    @Test(.needs(.root))
    func lockingWipesThePINOfAWhenUnlockedKey() async throws {
        try await Lab.run { lab in
            let pin = UUID().uuidString
            let environment = try lab.makeToken(pin: pin)
            try lab.succeed("init")
            try lab.succeed("identity generate bank --token \(uri) --pin-file pin --protection when-unlocked")
            let agent = try lab.startAgent(environment: environment)
            try lab.succeed("identity csr bank")
            let search = [Lab.python, "-c", KeyMemoryTests.search, "\(agent.id)", pin.utf8.hex]
            #expect(try lab.scratch.run(search).output.hasPrefix("locked"))
            try lab.succeed("keychain lock")
            #expect(try lab.scratch.run(search).output == "absent\n")
        }
    }
}
