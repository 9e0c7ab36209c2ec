import Foundation
import PKI
import Support
import TestSupport
import Testing

@Suite struct IdentityImportTests {
    private static let export = "openssl pkcs12 -export -inkey c.key -in c.crt -certfile c.chain"

    private func prepare(_ lab: Lab, key: KeyAlgorithm = .ec(bits: 256)) throws -> Issued {
        let client = try lab.root.intermediate("Issuing").issue("payments", as: .client, key: key)
        try lab.write(client, as: "c")
        try lab.scratch.write("pw", "sésame\n")
        try lab.scratch.write("wrong", "barley")
        try lab.succeed("init")
        return client
    }

    /// Among the formats is PKCS #12 under legacy ciphers, which imports with no flag.
    @Test(arguments: [KeyAlgorithm.rsa(bits: 2048), .ec(bits: 384), .ed25519])
    func whateverABankSendsImports(key: KeyAlgorithm) async throws {
        try await Lab.run { lab in
            let client = try prepare(lab, key: key)
            let everywhere = [
                "\(Self.export) -legacy -passout file:pw -out a": "a",
                "openssl pkcs8 -topk8 -in c.key -passout file:pw | cat c.chain - c.crt | sed 's/$/\\r/' > a":
                    "a",
            ]
            let once = [
                "\(Self.export) -passout file:pw | base64 > a": "a",
                "\(Self.export) -passout pass: -out a": "a",
                // OpenSSL 1.0 took each byte of the password for a character.
                "iconv -f latin1 -t utf8 pw > wide; \(Self.export) -legacy -passout file:wide -out a": "a",
                "openssl pkcs8 -topk8 -v1 PBE-MD5-DES -provider default -provider legacy -in c.key -passout file:pw -out a":
                    "a c.crt c.chain",
                #"cat c.key c.crt c.chain | sed 's/$/\\n/' | tr -d '\n' > a"#: "a",
                "cat c.key c.crt c.chain | base64 > a": "a",
                "\(Self.export) -nomac -passout file:pw -out a": "a",
                "openssl pkey -in c.key -traditional -des3 -passout file:pw -out a": "c.chain a c.crt",
                "openssl pkey -in c.key -outform DER -out a; openssl x509 -in c.crt -outform DER -out b":
                    "b c.chain a",
                "openssl pkcs8 -topk8 -in c.key -passout file:pw -outform DER -out a; openssl crl2pkcs7 -nocrl -certfile c.chain -certfile c.crt -out b":
                    "a b",
            ]
            for (recipe, files) in key == .ec(bits: 384)
                ? everywhere.merging(once, uniquingKeysWith: { $1 }) : everywhere
            {
                try lab.scratch.shell(recipe)
                let outcome = try lab.command("identity import bank \(files) --password-file pw --json")
                #expect(outcome.errors.isEmpty, "\(recipe)")
                #expect(
                    outcome.object["chain"] as? [String]
                        == ([client.certificate] + client.issuers).map(\.pem), "\(recipe)")
            }
            try lab.scratch.write("request.csr", try lab.succeed("identity csr bank"))
            let request = try lab.scratch.shell("openssl req -in request.csr -verify -noout -subject 2>&1")
            #expect(request.contains("verify OK"))
            #expect(request.contains("payments"))

            let stored = try lab.bytes(beneath: "state")
            let encoded = try PEMBlock.all(in: Array(client.keyPEM.utf8), from: "key")[0].der
            let pieces = stride(from: 0, to: encoded.count - 16, by: 8).map { Data(encoded[$0..<$0 + 16]) }
            let texts = client.keyPEM.split(separator: "\n").map { Data($0.utf8) } + [Data("payments".utf8)]
            #expect(!(pieces + texts).contains { stored.range(of: $0) != nil })
        }
    }

    @Test func anUnknownCipherIsNotAWrongPassword() async throws {
        try await Lab.run { lab in
            _ = try prepare(lab)
            try lab.scratch.shell("\(Self.export) -legacy -passout file:pw -out old.p12; mkdir none")
            let unsupported = try lab.command(
                "identity import bank old.p12 --password-file pw", environment: ["OPENSSL_MODULES": "none"])
            #expect(unsupported.status == 2)
            #expect(unsupported.errors.contains("RC2-40-CBC"))
            #expect(!unsupported.errors.contains("password is wrong"))
            try lab.scratch.shell("openssl pkcs8 -topk8 -in c.key -passout file:pw -out new.pem")
            for file in ["old.p12", "new.pem"] {
                let wrong = try lab.command("identity import bank \(file) c.crt --password-file wrong")
                #expect(wrong.status == 2)
                #expect(wrong.errors.contains(file))
                #expect(wrong.errors.contains("password is wrong"))
            }
            #expect(try lab.command("identity import bank old.p12").errors.contains("--password-file"))
        }
    }

    @Test func anIncompleteFileIsACleanErrorAndReplacesNothing() async throws {
        try await Lab.run { lab in
            _ = try prepare(lab)
            let present = try lab.root.issue("present", as: .client)
            try lab.write(present, as: "p")
            try lab.succeed("identity import bank p.key p.crt")
            let cases = [
                "\(Self.export) -passout file:pw | head -c 900 > a": "cut short",
                ": > a": "no key or certificate",
                "openssl pkcs12 -export -nokeys -in c.crt -passout file:pw -out a": "no private key",
                "openssl pkcs12 -export -nocerts -inkey c.key -passout file:pw -out a": "no certificate",
                "cat c.key p.crt > a": "none of the certificates",
                "cat c.key c.crt p.key p.crt > a": "2 keys",
                "(cat c.crt; head -n 3 c.key) > a": "damaged or cut short",
                "head -c 2000000 /dev/zero > a": "limit",
                "openssl req -new -key c.key -subj /CN=a -out a": "holds a signing request",
                "sed 's/PRIVATE KEY/OPENSSH PRIVATE KEY/; 2d' c.key > a": "ssh-keygen",
                "openssl req -x509 -newkey ed448 -noenc -subj /CN=a -keyout - > a": "is not supported",
            ]
            for (recipe, complaint) in cases {
                try lab.scratch.shell(recipe)
                let outcome = try lab.command("identity import bank a --password-file pw")
                #expect(outcome.status == 2, "\(recipe): \(outcome)")
                #expect(outcome.errors.contains(complaint), "\(recipe): \(outcome)")
                #expect(outcome.errors.contains("hint:"), "\(recipe): \(outcome)")
            }
            #expect(try lab.succeed("identity show bank --pem") == present.certificate.pem)
            try lab.succeed("identity remove bank")
            #expect(try lab.command("identity show bank --json").codes == [1, -25300])
            #expect(try lab.succeed("identity list --json") == "[]\n")
        }
    }

    @Test func oneOfSeveralKeysIsChosen() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.scratch.write("pw", "secret")
            for alias in ["transport", "signing"] {
                try lab.scratch.shell(
                    "keytool -genkeypair -keyalg EC -alias \(alias) -dname CN=for-\(alias) -keystore two.p12 -storepass secret 2>&1"
                )
            }
            let command = "identity import bank two.p12 --password-file pw"
            for undecided in [command, "\(command) --key other"] {
                let outcome = try lab.command(undecided)
                #expect(outcome.status == 2)
                let listed = /\(1\) "transport", CN=for-transport, EC \d+, until [\d-]+; \(2\) "signing"/
                #expect(outcome.errors.contains(listed), "\(outcome)")
                #expect(outcome.errors.contains("--key"))
            }
            for choice in ["signing", "2", "CN=for-signing"] {
                #expect(try lab.succeed("\(command) --key \(choice)").contains("CN=for-signing"))
            }
        }
    }

    @Test func aKeyMayHaveAPasswordOfItsOwn() async throws {
        try await Lab.run { lab in
            _ = try prepare(lab)
            try lab.scratch.write("own", "key-password")
            try lab.scratch.write("store", "store-password")
            try lab.scratch.write(
                "Rewrap.java",
                """
                public class Rewrap { public static void main(String[] arguments) throws Exception {
                    char[] password = "store-password".toCharArray();
                    var store = java.security.KeyStore.getInstance(new java.io.File("a.p12"), password);
                    store.setKeyEntry("k", store.getKey("k", password), "key-password".toCharArray(), store.getCertificateChain("k"));
                    store.store(new java.io.FileOutputStream("b.p12"), password);
                } }
                """)
            try lab.scratch.shell("\(Self.export) -name k -passout file:store -out a.p12; java Rewrap.java")
            let command = "identity import bank b.p12 --password-file store"
            #expect(try lab.command(command).errors.contains("give --key-password-file"))
            #expect(
                try lab.command("\(command) --key-password-file wrong").errors.contains("password is right"))
            #expect(try lab.succeed("\(command) --key-password-file own").contains("CN=payments"))
        }
    }

    @Test(arguments: ["", "-pkeyopt rsa_pss_keygen_md:sha384 -pkeyopt rsa_pss_keygen_mgf1_md:sha384"])
    func anRSAPSSKeyCompletesHandshakesAndSignsRequests(restriction: String) async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("a.test", "b.test")
            let modern = try lab.nginx(serving: served, clientsFrom: lab.root)
            let older = try lab.nginx(serving: served, clientsFrom: lab.root, "ssl_protocols TLSv1.2;")
            let gateway = try lab.idleGateway()
            try lab.write(lab.root, as: "root")
            try lab.scratch.shell(
                """
                openssl genpkey -quiet -algorithm RSA-PSS \(restriction) -out pss.key
                openssl req -x509 -key pss.key -subj /CN=pss -CA root.crt -CAkey root.key -out pss.crt
                """)
            try lab.succeed("identity import bank pss.key pss.crt")
            try lab.scratch.write("request.csr", try lab.succeed("identity csr bank"))
            #expect(
                try lab.scratch.shell("openssl req -in request.csr -verify -noout 2>&1").contains("verify OK")
            )
            try gateway.configure(
                """
                hosts:
                  a.test: {connect_to: \(modern.address), identity: bank}
                  b.test: {connect_to: \(older.address), identity: bank}
                """)
            try gateway.start()
            #expect(try gateway.curl("https://a.test/").output == "hello CN=pss")
            #expect(try gateway.curl("https://b.test/").output == "hello CN=pss")
        }
    }

    @Test func aCurveThatTLS13CannotUseGetsAWarning() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.scratch.shell(
                "openssl ecparam -genkey -name brainpoolP256r1 -out a; openssl req -x509 -key a -subj /CN=a -out b"
            )
            let outcome = try lab.command("identity import bank a b")
            #expect(outcome.status == 0)
            #expect(outcome.errors.contains("`transport.extra_curves: [brainpoolP256r1]`"))
        }
    }

    @Test func noSettingIsAdvisedForACurveThatNoneAdmits() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.scratch.shell(
                "openssl ecparam -genkey -name secp224r1 -out a; openssl req -x509 -key a -subj /CN=a -out b")
            let outcome = try lab.command("identity import bank a b")
            #expect(outcome.status == 0)
            #expect(outcome.errors.contains("\"secp224r1\", which the gateway cannot offer"))
            #expect(!outcome.errors.contains("extra_curves"))
        }
    }

    @Test func anRSAPSSKeyCannotBeTheGatewaysCA() async throws {
        try await Lab.run { lab in
            try lab.scratch.shell("openssl req -x509 -newkey rsa-pss -noenc -subj /CN=a -keyout a -out b")
            let first = try lab.command("init --ca a --ca b")
            #expect(first.status == 2)
            #expect(first.errors.contains("cannot have an RSA-PSS key"))
            #expect(!lab.scratch["ca.pem"].exists)

            try lab.succeed("init")
            let authority = try lab.succeed("ca")
            let rotation = try lab.command("ca rotate --ca a --ca b")
            #expect(rotation.status == 2)
            #expect(rotation.errors.contains("cannot have an RSA-PSS key"))
            #expect(try lab.succeed("ca") == authority)
        }
    }

    @Test func aShortKeyGetsAWarning() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.write(try lab.root.issue("old", as: .client, key: .rsa(bits: 1024)), as: "old")
            let outcome = try lab.command("identity import old old.key old.crt")
            #expect(outcome.status == 0)
            #expect(outcome.errors.contains("RSA 1024, too short"))
        }
    }
}
