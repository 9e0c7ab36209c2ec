import Addresses
import COpenSSL
import PKI
import Support

@testable import Keychain
@testable import Renewal

private let authority = Identity.root(named: "issuer")
private let key = PrivateKey.derived(from: "renewed")
private let current = [
    authority.issue("client", as: .client, to: PrivateKey.derived(from: "in use").publicKey, daysLeft: 5),
    authority.certificate,
]
private let renewed = authority.issue("client", as: .client, to: key.publicKey, daysLeft: 90)
private let request: [UInt8] = fixture {
    try CertificateRequest(subject: nil, alternativeNames: []).signed(by: key, name: "client", renewing: nil)
}

extension Harness {
    /// Each input is read as what a command prints and as Vault's reply. No input can forge a signature, so only
    /// the one good certificate may ever be taken, though a seed has others for the same key beside it.
    static let renewal = Harness(name: "renewal", seeds: answers) { input in
        let body = Array(input)
        var answers = [body]
        do throws(Problem) {
            answers.append(try VaultIssuer.certificates(in: body, status: 200, tokenName: "vault/token"))
        } catch {
            precondition(error.message.printable == error.message)
        }
        let chains = answers.compactMap(acceptedChain)
        for chain in chains {
            precondition(chain[0].publicKey == key.publicKey)
            precondition(chain[0].subject == renewed.subject)
            precondition(chain[0].notAfter == renewed.notAfter)
            precondition(X509_verify(chain[0].pointer, authority.signer.publicKey.pointer) == 1)
            precondition(acceptedChain(in: Array(chain.map(\.pem).joined().utf8)) == chain)
        }
        return !chains.isEmpty
    }

    private static var answers: [[UInt8]] {
        let stranger = Identity.root(named: "stranger")
        let unfit = [
            authority.issue("client", as: .client, to: key.publicKey, daysLeft: 2),
            authority.issue("another", as: .client, to: key.publicKey, daysLeft: 30),
            authority.issue("client", as: .server([fixtureEndpoint.host]), to: key.publicKey, daysLeft: 40),
            stranger.issue("client", as: .client, to: key.publicKey, daysLeft: 50), stranger.certificate,
        ]
        let issuer = authority.certificate.pem.json.text
        let reply = """
            {"errors":["a"],"data":{"certificate":\(renewed.pem.json.text),"issuing_ca":\(issuer),"ca_chain":[\(issuer)]}}
            """
        return [renewed.der, reply.latin1, ([renewed] + unfit).map(\.pem).joined().latin1]
    }
}

private func acceptedChain(in certificates: [UInt8]) -> [Certificate]? {
    let answer = RenewalAnswer(to: request, certificates: certificates)
    return try? AnswerCheck(answer, replacing: current, at: fixtureTime).acceptedChain()
}
