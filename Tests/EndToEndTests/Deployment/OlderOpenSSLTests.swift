import PKI
import Support
import TestSupport
import Testing

/// Without post-quantum algorithms in the library, each use of one says what is needed. Tests/Image has the
/// same uses with a library that has them.
struct OlderOpenSSLTests {
    private static let need = "needs OpenSSL 3.5 or later"
    /// A root with an ML-DSA-44 key, and a P-256 certificate for a.test that it has signed.
    private static let root = Project.root.resolving("Tests/Fixtures/ml-dsa-root.pem")
    private static let leaf = Project.root.resolving("Tests/Fixtures/ml-dsa-signed.pem")

    /// The AlgorithmIdentifier of ML-DSA-44.
    private static let algorithm = DER.sequence([
        0x06, 0x09, 0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x03, 0x11,
    ])

    private static func writeKeys(in lab: Lab) throws {
        let seed = [0x80, 32] + [UInt8].random(count: 32)
        try lab.scratch.write(
            "key.der", bytes: DER.sequence(DER.integer([0]), algorithm, DER.octetString(seed)))
        let publicKey = DER.sequence(algorithm, DER.bitString(.random(count: 1312)))
        try lab.scratch.write("public.pem", PEMBlock(label: "PUBLIC KEY", der: publicKey).text)
        try lab.scratch.shell("cp '\(root)' quantum.pem && cp '\(leaf)' signed.pem")
    }

    @Test(.needs(.olderOpenSSL))
    func anIdentityCanBeNeitherMadeNorImported() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try Self.writeKeys(in: lab)
            for line in [
                "generate bank --type mldsa65", "import bank key.der quantum.pem", "import bank quantum.pem",
            ] {
                let outcome = try lab.command("identity " + line)
                #expect(outcome.status != 0, "\(line)")
                #expect(outcome.errors.contains(Self.need), "\(outcome)")
            }
            #expect(try !lab.succeed("identity list --json").contains("bank"))
        }
    }

    @Test(.needs(.olderOpenSSL))
    func aRuleThatCannotWorkIsAnErrorAtItsLine() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            try Self.writeKeys(in: lab)
            let places = [
                "hosts: {a.test: {transport: {post_quantum: true}}}": "pingate.yaml:1",
                "hosts: {a.test: {anchors: [quantum.pem]}}": "pingate.yaml:1",
                "hosts: {a.test: {pins: {leaf: [public.pem]}}}": "public.pem:1",
                "identities: {bank: {renew: {command: [./renew], key_type: mldsa87}}}": "pingate.yaml:1",
            ]
            for (yaml, place) in places {
                try gateway.configure(yaml)
                let outcome = try lab.command("check")
                let said = outcome.output + outcome.errors
                #expect(outcome.status != 0, "\(yaml)")
                #expect(said.contains(Self.need), "\(outcome)")
                #expect(said.contains(place), "\(outcome)")
            }
        }
    }

    @Test(.needs(.olderOpenSSL))
    func besideUsableAnchorsAndPinsItIsAWarning() async throws {
        try await Lab.run { lab in
            try Self.writeKeys(in: lab)
            let origin = try lab.origin(.init(serving: lab.root.server("a.test")))
            let trust = "anchors: [root.pem, quantum.pem], pins: {ca: [root.pem, quantum.pem]}"
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \(origin.address), \(trust)}}")
            #expect(try gateway.fetch().status == 200)
            #expect(gateway.logText.contains(Self.need))

            let verdict = try lab.command("verify signed.pem --host a.test --anchors quantum.pem")
            #expect(verdict.status == 1, "\(verdict)")
            #expect(
                verdict.output.contains("the ML-DSA-44 signature on CN=a.test \(Self.need)"), "\(verdict)")
        }
    }
}
