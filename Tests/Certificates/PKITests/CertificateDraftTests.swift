import Addresses
import PKI
import Support
import TestSupport
import Testing

private let algorithms: [KeyAlgorithm] = [.rsa(bits: 2048), .ec(bits: 256), .ec(bits: 384), .ed25519]

struct CertificateDraftTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func verify(_ issued: Issued, _ options: String...) throws -> Outcome {
        try scratch.write("root.pem", issued.issuers[issued.issuers.count - 1].pem)
        try scratch.write("chain.pem", issued.chainPEM)
        return try scratch.run(
            [
                "openssl", "verify", "-x509_strict", "-check_ss_sig", "-CAfile", "root.pem", "-untrusted",
                "chain.pem",
            ]
                + options + ["chain.pem"])
    }

    @Test(arguments: algorithms)
    func whatIsIssuedPassesStrictVerification(algorithm: KeyAlgorithm) throws {
        let issuing = try Issued.root("Root", key: algorithm).issue(
            "Issuing", as: .authority(pathLength: 0), key: algorithm)
        let server = try issuing.server("a.test", "::1")
        #expect(try verify(server, "-purpose", "sslserver", "-verify_hostname", "a.test").status == 0)
        #expect(try verify(server, "-verify_ip", "::1").status == 0)
        #expect(try verify(server, "-purpose", "sslclient").status != 0)
        #expect(try verify(issuing.issue("me", as: .client), "-purpose", "sslclient").status == 0)
        #expect(try verify(issuing.intermediate("Too deep").server("a.test")).errors.contains("path length"))
    }

    @Test func theLongestHostNameAndADistantDateFit() throws {
        let host = ([61, 63, 63, 63].map { String(repeating: "a", count: $0) }).joined(separator: ".")
        let validity = Timestamp(seconds: 1_000_000_000)...Timestamp(seconds: 4_000_000_000)
        let server = try Issued.root("Root").server(host, validity: validity)
        #expect(try verify(server, "-verify_hostname", host).status == 0)
        #expect(server.certificate.notBefore...server.certificate.notAfter == validity)
        #expect(server.certificate.alternativeNames == [host])
    }

    @Test(arguments: algorithms)
    func aPinIsWhatTheUsualPipelinePrints(algorithm: KeyAlgorithm) throws {
        let root = try Issued.root("Root", key: algorithm)
        try scratch.write("root.pem", root.certificate.pem)
        let digest = try scratch.shell(
            "openssl x509 -in root.pem -pubkey -noout | openssl pkey -pubin -outform DER "
                + "| openssl dgst -sha256 -binary | base64")
        #expect(Pin(canonical: "sha256/\(digest.trimmed)") == root.certificate.pin)
        #expect(root.key.publicKey.pin == root.certificate.pin)
        #expect(root.certificate.publicKey?.algorithm == algorithm)
    }

    @Test func aHostileSubjectIsSafeToPrint() throws {
        let subject = try Issued.root("a\u{1B}[2J\n\u{202E}b").certificate.subject
        #expect(subject.utf8.allSatisfy { (0x20..<0x7F).contains($0) })
    }
}
