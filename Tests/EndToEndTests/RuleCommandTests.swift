import Foundation
import PKI
import Support
import TestSupport
import Testing

extension Outcome {
    /// The one JSON object that a command printed.
    func printedObject() throws -> [String: Any] {
        try #require(try JSONSerialization.jsonObject(with: Data(outputBytes)) as? [String: Any], "\(self)")
    }
}

/// `check`, `explain`, `pins hash` and `pins export`, which need no running gateway.
@Suite struct RuleCommandTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test func checkNamesEveryErrorWithItsLineAndFix() throws {
        try scratch.write("pingate.yaml", "hosts:\n  a.test:\n    identty: x\n")
        try scratch.write("pins/b.yaml", "hosts:\n  b.test:\n    pins: {ca: PIN_HERE}\n")
        let outcome = try scratch.pingate("check")
        #expect(outcome.status == 2)
        #expect(outcome.output.isEmpty)
        #expect(
            outcome.errors.contains(
                "error: pingate.yaml:3: \"identty\" is not a key of a rule\nhint: did you"))
        #expect(outcome.errors.contains("error: pins/b.yaml:3: \"PIN_HERE\" is a placeholder"))
        let report = try scratch.pingate("check", "--json").printedObject()
        #expect(report["ok"] as? Bool == false)
        #expect((report["errors"] as? [Any])?.count == 2)
    }

    @Test func checkWarnsOfIdentitiesAndNeedsNoKeychain() throws {
        try scratch.pingate("init")
        let client = try Issued.root("Root").issue(
            "client", as: .client, validity: (.now - .days(1))...(.now + .days(5)))
        try scratch.write("client.pem", client.chainPEM + client.keyPEM)
        try scratch.pingate("identity", "import", "payments", "client.pem")
        try scratch.write(
            "pingate.yaml", "hosts:\n  a.test: {identity: payments}\n  b.test: {identity: paymnts}")
        let outcome = try scratch.pingate("check")
        #expect(outcome.status == 0)
        #expect(outcome.errors.contains("pingate.yaml:2: the identity \"payments\" expires on"))
        #expect(outcome.errors.contains("pingate.yaml:3: the keychain has no identity \"paymnts\""))

        for removal in ["keychain.key", "state"] {
            try scratch.shell("rm -r \(removal)")
            let blind = try scratch.pingate("check")
            #expect(blind.status == 0, "\(blind)")
            #expect(blind.errors.contains("the identities were not checked"), "\(blind)")
        }
        #expect(!scratch["state"].exists)
    }

    @Test func theWorkedExampleMeansWhatItsCommentsSay() throws {
        try scratch.shell("cp -r '\(Project.root)/config' .; '\(Project.root)/certs/make-dev-pki' certs/dev")
        let environment = ["PINGATE_CONFIG": "config/pingate.yaml"]
        let check = try scratch.pingate("check", environment: environment)
        #expect(check.status == 0, "\(check)")
        #expect(check.output.hasSuffix("3 host patterns, 1 pin file, 1 warning\n"), "\(check)")

        let bank = try scratch.pingate("explain", "API.bank.example", "--json", environment: environment)
            .printedObject()
        let hashes = try scratch.pingate(
            "pins", "hash", "certs/dev/bank-ca.pem", "certs/dev/bank-backup-ca.pem")
        let pins = try #require(bank["pins"] as? [String: Any])
        #expect(pins["ca"] as? [String] == hashes.output.split(separator: "\n").map(String.init))
        #expect(pins["leaf"] as? [String] == [])
        #expect(pins["expires"] is NSNull)
        #expect(pins["enforce"] as? Bool == true)
        #expect(
            ["host", "action", "identity"].map { bank[$0] as? String } == [
                "api.bank.example", "allow", "payments",
            ])
        #expect((bank["transport"] as? [String: Any])?["min_tls"] as? String == "1.2")

        let text = try scratch.pingate("explain", "https://api.bank.example/v1", environment: environment)
            .output
        #expect(text.contains("config/pins/bank.yaml:5 (*.bank.example)"))
        #expect(
            try scratch.pingate("explain", "a.test", environment: environment).output.hasPrefix(
                "a.test:443 is denied"))
    }

    @Test func hashAgreesWithOpenSSL() throws {
        try scratch.write("leaf.pem", Issued.root("Root").server("a.test").certificate.pem)
        let expected = try scratch.shell(
            "openssl x509 -in leaf.pem -pubkey -noout | openssl pkey -pubin -outform DER | openssl dgst -sha256 -binary | base64"
        )
        #expect(try scratch.pingate("pins", "hash", "leaf.pem").output == "sha256/" + expected)
        try scratch.write("notes.txt", "hello")
        #expect(try scratch.pingate("pins", "hash", "notes.txt").status == 2)
    }

    @Test func exportKeepsItsLossesOutOfTheFile() throws {
        try scratch.write("root.pem", Issued.root("Root").certificate.pem)
        try scratch.write("pingate.yaml", "hosts:\n  a.test:\n    pins: {ca: root.pem}")
        let android = try scratch.pingate("pins", "export", "--format", "android")
        #expect(android.status == 0)
        #expect(android.output.hasPrefix("<?xml"))
        #expect(android.errors.hasPrefix("warning: pingate.yaml:3: android cannot express"))
        try scratch.shell(
            "'\(Project.binary)' pins export --format plist | python3 -c 'import plistlib, sys; plistlib.loads(sys.stdin.buffer.read())'"
        )
        #expect(try scratch.pingate("pins", "export", "--format", "hpkp").status == 2)
    }
}
