import COpenSSL
import PKI
import Support

/// Decides whether what an issuer answered may replace the certificate in use. A partner has the last word on
/// a client certificate, so this refuses what a partner would be likely to refuse.
struct AnswerCheck {
    /// How far an issuer's clock may be ahead.
    private static let clockSkew = Duration.minutes(5)

    let requestedKey: PublicKey
    private let requestedNames: CertifiedNames
    private let answer: RenewalAnswer
    /// The chain in use, leaf first. Empty for a first certificate.
    private let current: [Certificate]
    private let now: Timestamp

    init(_ answer: RenewalAnswer, replacing current: [Certificate], at now: Timestamp) throws(Problem) {
        let request = decodeDER(answer.request, freeing: X509_REQ_free) { d2i_X509_REQ(nil, $0, $1) }
        defer { X509_REQ_free(request) }
        guard let request, let key = X509_REQ_get0_pubkey(request) else {
            throw Problem("the certificate request is damaged")
        }
        requestedKey = PublicKey(retaining: key)
        requestedNames = CertifiedNames(inRequest: request)
        self.answer = answer
        self.current = current
        self.now = now
    }

    /// The new chain, leaf first. Issuers that the answer leaves out are taken from the chain in use.
    func acceptedChain() throws(Problem) -> [Certificate] {
        let given = Certificate.all(published: answer.certificates)
        guard (1...32).contains(given.count) else {
            throw Problem(
                "the answer holds \(given.isEmpty ? "no certificate" : "over 32 certificates")",
                hint: "it must be the new certificate and its issuers, as PEM")
        }
        guard let chain = Certificate.chain(for: requestedKey, among: given + current.dropFirst()) else {
            throw Problem(
                "the answer has no certificate for the key in the request",
                hint: "the issuer must sign the request that it is given, and not make a key of its own")
        }
        let leaf = chain[0]
        try CertifiedNames(in: leaf).require(requestedNames)
        // An identity that only signs requests never had clientAuth, and does not need it.
        if current.first?.isForClients != false { try leaf.requireClientUse() }
        try checkLinks(of: chain)
        if let life = Life(of: chain) { try check(life) }
        try checkIssuer(of: chain)
        return chain
    }

    private func check(_ life: Life) throws(Problem) {
        let clocks = "check the clocks here and at the issuer"
        guard now < life.end, life.start < life.end else {
            throw Problem("the new certificate expired at \(life.end)", hint: clocks)
        }
        let oldEnd = Life(of: current)?.end ?? now
        guard life.start <= max(oldEnd, now + Self.clockSkew) else {
            throw Problem(
                "the new certificate is not valid until \(life.start), which leaves a gap", hint: clocks)
        }
        guard answer.mayEndSooner || oldEnd < life.end else {
            throw Problem(
                "the new certificate ends at \(life.end), no later than the one in use",
                hint: "see whether its CA is about to expire; `pingate identity renew` takes it all the same")
        }
    }

    private func checkLinks(of chain: [Certificate]) throws(Problem) {
        let hint = "have the issuer answer with the certificate and the CAs above it"
        for (certificate, issuer) in zip(chain, chain.dropFirst()) {
            guard issuer.isAuthority, certificate.isSigned(by: issuer) else {
                throw Problem("\(certificate.subject) was not signed by the CA \(issuer.subject)", hint: hint)
            }
            guard now < issuer.notAfter else {
                throw Problem("the CA \(issuer.subject) expired at \(issuer.notAfter)", hint: hint)
            }
        }
        guard chain.count == 1 else { return }
        let leaf = chain[0]
        if leaf.isSelfIssued, !leaf.isSigned(by: leaf) {
            throw Problem(
                "the new certificate names itself as its issuer, and did not sign itself", hint: hint)
        }
        guard current.count <= 1 else {
            throw Problem("the answer lacks the certificate of its issuer, \(leaf.issuer)", hint: hint)
        }
    }

    private func checkIssuer(of chain: [Certificate]) throws(Problem) {
        guard !answer.mayChangeIssuer, let oldTop = current.last, let newTop = chain.last else { return }
        func isSigned(_ one: [Certificate], within other: [Certificate]) -> Bool {
            one.contains { certificate in other.dropFirst().contains(where: certificate.isSigned) }
        }
        if isSigned(current, within: chain) || isSigned(chain, within: current) { return }
        // Where neither chain includes its root, there is only the root's name to go by.
        if !oldTop.isSelfIssued, !newTop.isSelfIssued, oldTop.issuer == newTop.issuer { return }
        throw Problem(
            "the new certificate is under another CA (\(newTop.issuer)) than the one in use (\(oldTop.issuer))",
            hint: "once the partners trust that CA, run `pingate identity renew` with --new-issuer")
    }
}

extension Certificate {
    /// A certificate without an extended key usage is good for any.
    var isForClients: Bool { X509_get_extended_key_usage(pointer) & UInt32(XKU_SSL_CLIENT | XKU_ANYEKU) != 0 }

    func requireClientUse() throws(Problem) {
        guard isForClients, X509_get_key_usage(pointer) & UInt32(KU_DIGITAL_SIGNATURE) != 0 else {
            throw Problem(
                "the new certificate's key usages lack clientAuth or digitalSignature",
                hint: "have the issuer add them: `client_flag` in Vault, `usages` in cert-manager")
        }
    }

    fileprivate func isSigned(by issuer: Certificate) -> Bool {
        defer { ERR_clear_error() }
        guard let key = X509_get0_pubkey(issuer.pointer) else { return false }
        return X509_verify(pointer, key) == 1
    }
}
