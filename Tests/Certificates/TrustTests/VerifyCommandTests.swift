import Foundation
import PKI
import Support
import TestSupport
import Testing

struct VerifyCommandTests {
    let root: OpenSSLAuthority
    let issuing: OpenSSLAuthority
    let leaf: OpenSSLAuthority

    init() throws {
        root = try .root()
        issuing = try root.intermediate("issuing")
        leaf = try issuing.server(bank, "tlsfeature=status_request")
        try root.scratch.write("chain.pem", leaf.certificate.pem + issuing.certificate.pem)
    }

    private func verify(_ arguments: String, systemRoots: String = "root.pem") throws -> Outcome {
        try root.scratch.run(
            [Project.binary.text, "verify"] + arguments.split(separator: " ").map(String.init),
            environment: ["SSL_CERT_FILE": systemRoots])
    }

    private func json(_ outcome: Outcome) throws -> [String: Any] {
        try #require(try JSONSerialization.jsonObject(with: Data(outcome.outputBytes)) as? [String: Any])
    }

    @Test func trustSettingsAreHonoured() throws {
        try root.scratch.write("middle.pem", issuing.certificate.pem)
        let statuses: KeyValuePairs<String, Int32> = [
            "openssl x509 -in root.pem -trustout": 0, "openssl x509 -in root.pem -addtrust serverAuth": 0,
            "openssl x509 -in root.pem -addreject serverAuth": 1,
            "openssl x509 -in root.pem -addtrust emailProtection": 1,
            "cat root.pem; openssl x509 -in root.pem -addreject anyExtendedKeyUsage": 1,
            "cat root.pem; openssl x509 -in middle.pem -addreject serverAuth": 1,
        ]
        for (command, status) in statuses {
            try root.scratch.shell("(\(command)) > marked.pem")
            #expect(
                try verify("chain.pem --host \(bank) --anchors marked.pem").status == status, "\(command)")
            #expect(try verify("chain.pem --host \(bank)", systemRoots: "marked.pem").status == status)
        }
        try root.scratch.shell("openssl x509 -in middle.pem -addreject serverAuth -out marked.pem")
        let refused = try verify("chain.pem --host \(bank) --anchors system --anchors marked.pem")
        #expect(refused.status == 1)
        #expect((refused.output + refused.errors).contains("TRUSTED CERTIFICATE"))
    }

    @Test func aDistrustedRootIsNotCalledMissing() throws {
        try root.scratch.shell("openssl x509 -in root.pem -addreject serverAuth -out marked.pem")
        let refused = try verify("chain.pem --host \(bank) --anchors marked.pem")
        #expect(refused.errors.contains("TRUSTED CERTIFICATE block in `anchors` rules out \"CN=root\""))
    }

    @Test func whateverElseAFileOfCRLsHoldsGetsAWarning() throws {
        try root.scratch.write("mixed.crl", bytes: Array(root.certificate.pem.utf8) + root.revocationList())
        let outcome = try verify("chain.pem --host \(bank) --crl mixed.crl")
        #expect(outcome.errors.contains("mixed.crl:1: passed over a block labelled \"CERTIFICATE\""))
    }

    @Test func theTreeShowsEachCertificateAndMarksTheFailingLink() throws {
        let trusted = try verify("chain.pem --host \(bank)")
        #expect(trusted.status == 0, "\(trusted)")
        #expect(trusted.errors.isEmpty, "\(trusted)")
        for certificate in [leaf, issuing, root].map(\.certificate) {
            for text in [certificate.subject, "\(certificate.pin)", "\(certificate.notAfter)"] {
                #expect(trusted.output.contains(text))
            }
        }
        #expect(trusted.output.hasSuffix("trusted for \(bank)\n"))

        let refused = try verify("chain.pem --host other.test")
        #expect(refused.status == 1)
        #expect(refused.output.components(separatedBy: "└─")[0].contains("✗ hostname-mismatch"))
        #expect(refused.errors.hasPrefix("error: "))
        #expect(refused.errors.contains("\nhint: "))
        #expect(try verify("chain.pem").output.contains("no host name was checked"))
    }

    @Test func jsonCarriesTheVerdictAndThePath() throws {
        let trusted = try json(verify("chain.pem --json --host \(bank)"))
        #expect(trusted["trusted"] as? Bool == true)
        #expect(trusted["kind"] is NSNull)
        let pins = (trusted["path"] as? [[String: Any]])?.map { $0["pin"] as? String }
        #expect(pins == [leaf, issuing, root].map(\.certificate.pin.description))

        let late = try json(verify("chain.pem --json --at \((Timestamp.now + .days(100)).day)"))
        #expect(late["trusted"] as? Bool == false)
        #expect(late["kind"] as? String == "expired")
        #expect((late["path"] as? [[String: Any]])?.map { $0["failed"] as? Bool } == [true, false, false])
    }

    @Test func anchorsReplaceTheSystemsRootsUnlessTheseAreNamed() throws {
        _ = try OpenSSLAuthority.root("other", in: root.scratch)
        #expect(try verify("chain.pem", systemRoots: "other.pem").status == 1)
        #expect(try verify("chain.pem --anchors other.pem").status == 1)
        #expect(try verify("chain.pem --anchors other.pem --anchors system").status == 0)
        #expect(try verify("\(bank).pem").errors.contains("CN=issuing"))
        #expect(try verify("\(bank).pem --intermediates issuing.pem").status == 0)
    }

    @Test func withListsEveryCertificateBelowTheAnchorNeedsOne() throws {
        _ = try (root.revocationList(), issuing.revocationList())
        #expect(try verify("chain.pem --crl issuing.crl").output.contains("refused: revocation-unknown"))
        #expect(try verify("chain.pem --crl issuing.crl --crl root.crl").status == 0)
        try issuing.revoke(leaf)
        _ = try (issuing.revocationList(), issuing.response(about: leaf))
        #expect(try verify("chain.pem --crl issuing.crl --crl root.crl").output.contains("refused: revoked"))
        #expect(try verify("chain.pem --ocsp issuing.ocsp").output.contains("refused: revoked"))
    }

    @Test func badInputExitsWithTwoAndAHint() throws {
        let mistakes = [
            "absent.pem", "root.key", "chain.pem --at yesterday", "chain.pem --policy tls",
            "chain.pem --host a/b",
            "chain.pem --crl root.pem", "chain.pem --anchors root.key", "chain.pem --transparency root.pem",
        ]
        for arguments in mistakes {
            let outcome = try verify(arguments)
            #expect(outcome.status == 2, "\(arguments)")
            #expect(outcome.output.isEmpty, "\(arguments)")
            #expect(outcome.errors.contains("hint: "), "\(arguments)")
        }
    }
}
