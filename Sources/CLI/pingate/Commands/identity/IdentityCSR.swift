import Arguments
import KeyAgent
import Keychain
import PKI
import Support

extension Option {
    fileprivate static let subject = Option(
        "subject", "DN", "As in 'CN=payments,O=Acme' (default: the current one, else CN=NAME)")
    fileprivate static let alternativeName = Option(
        "san", "NAME", "A DNS name, address, URI or mail address; repeatable", isRepeatable: true)
}

extension Command {
    static let identityRequest = withKeychain(
        "identity csr", summary: "Print a certificate request for an identity's newest key",
        operands: ["NAME"],
        options: [.subject, .alternativeName],
        example: "pingate identity csr payments --subject 'CN=payments,O=Acme' > payments.csr"
    ) { invocation in
        let request = CertificateRequest(
            subject: invocation.value(of: .subject), alternativeNames: invocation.values(of: .alternativeName)
        )
        let der: [UInt8] = try invocation.keychain().ask(
            .requestCertificate(identity: invocation.operands[0], request))
        let pem = PEMBlock(label: "CERTIFICATE REQUEST", der: der).text
        invocation.report(pem.trimmed, ["csr": pem])
    }
}
