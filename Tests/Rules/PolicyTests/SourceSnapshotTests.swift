import Foundation
import PKI
import Support
import TestSupport
import Testing

@testable import Policy

@Suite struct SourceSnapshotTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test func rebuildsTheConfigurationWithoutTheDisk() throws {
        let root = try Issued.root("Root")
        try scratch.write("root.pem", root.certificate.pem)
        try scratch.write("pins/team/a.yaml", "hosts: {a.test: {pins: {ca: ../../root.pem}}}")
        let file = try scratch.write("pingate.yaml", "defaults: {anchors: root.pem}")
        let first = try Configuration.load(file)
        let sent = try JSONDecoder().decode(SourceSnapshot.self, from: JSONEncoder().encode(first.sources))
        #expect(sent == first.sources)
        #expect(sent.reread() == sent)
        #expect(sent.systemRoots == nil)

        try scratch.shell("rm -r pins root.pem pingate.yaml")
        let second = try Configuration.load(file, from: sent)
        #expect(try second["a.test"].trust == first["a.test"].trust)
        #expect(try second["a.test"].pins?.ca == [root.certificate.pin])
        #expect(sent.reread() != sent)
    }

    @Test func listsWhatIsMissingEvenWhenLoadingFails() throws {
        let file = try scratch.write("pingate.yaml", "defaults: {anchors: later.pem}")
        let paths = Configuration.read(file).sources.paths
        #expect(paths.contains(scratch["later.pem"]))
        #expect(paths.contains(scratch["pins"]))
    }

    @Test func skipsWhatIsNotAPinFile() throws {
        try scratch.write("pins/..2027/a.yaml", "hosts: {a.test: {pins: \(pin(1))}}")
        for name in [".a.yaml.swp", "a.yaml~", "#a.yaml#", "a.yaml.bak", "README.md", "bank.pem"] {
            try scratch.write("pins/\(name)", "[")
        }
        try scratch.shell("cd pins; ln -s ..2027 ..data; ln -s ..data/a.yaml a.yaml; mkfifo pipe")
        let configuration = try Configuration.load(scratch.write("pingate.yaml", "workers: 1"))
        #expect(configuration.pinFiles == [scratch["pins/a.yaml"]])
        try scratch.write("pins/.b.yaml.swp", "x")
        #expect(configuration.sources.reread() == configuration.sources)
    }

    @Test(arguments: [("ln -s gone pins/a.yaml", "does not exist"), ("ln -s . pins/loop", "folders deep")])
    func refusesABrokenLink(command: String, words: String) throws {
        try scratch.shell("mkdir pins; \(command)")
        let errors = Configuration.read(try scratch.write("pingate.yaml", "")).errors
        #expect(errors.first?.message.contains(words) == true)
    }

    @Test func neverHoldsAPrivateKey() throws {
        let root = try Issued.root("Root")
        let backup = try Issued.root("Backup")
        try scratch.write("both.pem", root.keyPEM + root.certificate.pem)
        try scratch.write("backup.key", backup.keyPEM)
        try scratch.shell("openssl pkey -in backup.key -outform DER -out backup.der")
        let configuration = try Configuration.load(
            scratch.write(
                "pingate.yaml", "defaults: {anchors: both.pem, pins: {leaf: backup.key, any: backup.der}}"))
        let trust = try configuration["a.test"].trust
        #expect(trust.anchors.flatMap(\.certificates) == [root.certificate])
        #expect(trust.pins?.leaf == [backup.certificate.pin])
        #expect(trust.pins?.any == [backup.certificate.pin])
        #expect(configuration.warnings.count { $0.message.contains("private key") } == 3)
        for case .file(let data, _) in configuration.sources.items.values {
            #expect(!String(decoding: data, as: UTF8.self).contains("PRIVATE KEY"))
            #expect(try !KeyFile(Array(data), from: "sent").mayHoldSecrets)
        }
    }

    @Test(arguments: [
        "base64 both.pem", #"sed 's/$/\\n/' both.pem | tr -d '\n'"#, "cat key.der cert.der",
        "cat key.der cert.der | base64", "sed 's/^/# /' key.pem; cat cert.pem", "cat plain.p12",
        "base64 plain.p12",
        "echo -----BEGIN PKCS12-----; base64 plain.p12; echo -----END PKCS12-----",
        "openssl pkcs12 -export -legacy -in both.pem -passout pass:changeit",
        "openssl pkcs8 -topk8 -in key.pem -passout pass:x -outform DER; cat cert.der",
    ])
    func holdsNoPrivateKeyInAnySpelling(command: String) throws {
        let root = try writeRootInSeveralForms()
        try scratch.shell("(\(command)) > anchor")
        let file = try scratch.write("pingate.yaml", "defaults: {anchors: anchor}")
        let sources = try Configuration.load(file).sources
        let replayed = try Configuration.load(file, from: sources)
        #expect(try replayed["a.test"].trust.anchors.flatMap(\.certificates) == [root.certificate])
        #expect(replayed.warns("holds a private key"))

        let sent = try SourceReader(replaying: sources).bytes(of: scratch["anchor"], namedAt: nil)
        let allowed = [root.certificate.der, root.key.publicKey.der, [0]]
        let uncommented = String(decoding: sent, as: UTF8.self).replacing("# ", with: "")
        let blocks = try PEMBlock.all(in: Array(uncommented.utf8), from: "sent")
        #expect(!blocks.isEmpty)
        #expect(blocks.allSatisfy { allowed.contains($0.der) })
    }

    @Test(arguments: [
        ("openssl pkcs12 -export -in both.pem -passout pass:other", "has a password"),
        ("sed 's/PRIVATE KEY/CERTIFICATE/' both.pem", "under another label"),
        (#"printf '\376\355\376\355'; cat key.der"#, "keytool"),
    ])
    func refusesAKeyThatItCannotTakeOut(command: String, words: String) throws {
        try writeRootInSeveralForms()
        try scratch.shell("(\(command)) > anchor")
        expectError(
            Configuration.read(try scratch.write("pingate.yaml", "defaults: {anchors: anchor}")), words)
    }

    @discardableResult
    private func writeRootInSeveralForms() throws -> Issued {
        let root = try Issued.root("Root")
        try scratch.write("key.pem", root.keyPEM)
        try scratch.write("cert.pem", root.certificate.pem)
        try scratch.write("cert.der", bytes: root.certificate.der)
        try scratch.shell(
            """
            cat key.pem cert.pem > both.pem
            openssl pkey -in key.pem -outform DER -out key.der
            openssl pkcs12 -export -in both.pem -keypbe NONE -certpbe NONE -passout pass: -out plain.p12
            """)
        return root
    }

    @Test func findsTheStateWhileTheRulesAreBroken() throws {
        let file = try scratch.write(
            "pingate.yaml", "state: here\nhosts: {a.test: {anchors: gone.pem, x: y}}")
        #expect(try Configuration.locations(file).state == scratch["here"])
        #expect(throws: Problem.self) {
            try Configuration.locations(scratch.write("pingate.yaml", "stat: here"))
        }
    }

    @Test func aPinFileCannotMakeLoadingWaitOnAPipe() throws {
        try scratch.write("pins/a.yaml", "hosts: {a.test: {anchors: ../pipe}}")
        try scratch.shell("mkfifo pipe")
        let outcome = Configuration.read(try scratch.write("pingate.yaml", ""))
        expectError(outcome, "a.yaml:1", "is a pipe")
        #expect(outcome.sources.reread() == outcome.sources)
    }

    @Test func theSystemsRootsAreKnownAsSuchAndNoOthers() throws {
        try scratch.write("root.pem", Issued.root("Root").certificate.pem)
        let file = try scratch.write(
            "pingate.yaml", "defaults: {anchors: [system, root.pem], lifetime_limits: true}")
        let trust = try Configuration.load(file, from: Configuration.load(file).sources)["a.test"].trust
        #expect(trust.limitsLifetime)
        #expect(trust.anchors.map(\.isSystem) == [true, false])
    }
}
