import Addresses
import EventLoop
import FoundationEssentials
import HTTP
import KeySource
import Keychain
import Policy
import Support
import Upstream

/// The sign endpoint of Vault's PKI, reached under the trust, pins and identity of its host's rule.
package struct VaultIssuer: Issuing {
    private struct Reply: Decodable {
        struct Signed: Decodable {
            let certificate: String
            let issuingCa: String?
            let caChain: [String]?
        }

        let data: Signed?
        let errors: [String]?
    }

    private let vault: VaultSettings
    private let timeout: Duration
    private let upstream: Upstream
    private let token: () throws(Problem) -> [UInt8]

    /// It runs `upstream`'s loop, on the thread that asks it for certificates.
    package init(
        _ vault: VaultSettings, timeout: Duration, through upstream: Upstream,
        token: @escaping () throws(Problem) -> [UInt8]
    ) {
        self.vault = vault
        self.timeout = timeout
        self.upstream = upstream
        self.token = token
    }

    package func certificates(for request: String) throws(Problem) -> [UInt8] {
        let answer = try send(try post(request))
        return try Self.certificates(in: answer.body, status: answer.head.status, tokenName: vault.token)
    }

    /// The certificates in the body of Vault's reply, as PEM. `tokenName` is the token's keychain item.
    static func certificates(in body: [UInt8], status: Int, tokenName: String) throws(Problem) -> [UInt8] {
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        let reply = try? decoder.decode(Reply.self, from: Data(body))
        guard status == 200, let signed = reply?.data else {
            throw refusal(status: status, errors: reply?.errors ?? [], tokenName: tokenName)
        }
        let chain = [signed.certificate, signed.issuingCa ?? ""] + (signed.caChain ?? [])
        return Array((chain.joined(separator: "\n") + "\n").utf8)
    }

    private func post(_ request: String) throws(Problem) -> OwnRequest {
        var body: JSON = ["csr": request, "format": "pem"]
        if let life = vault.life { body = body.adding(["ttl": "\(max(1, life.components.seconds))s"]) }
        var post = try OwnRequest(
            url: vault.url.text, body: ("application/json", Array(body.text.utf8)),
            fields: [("X-Vault-Token", try tokenText())])
        // The configuration allows http only to this machine.
        post.carriesSecret = vault.url.origin.scheme == .https
        return post
    }

    private func tokenText() throws(Problem) -> String {
        let bytes = [UInt8](storedToken: try token())
        guard !bytes.isEmpty, bytes.allSatisfy({ $0 > 0x20 && $0 < 0x7F }) else {
            throw Problem(
                "the keychain item \(vault.token.quoted) is not a Vault token",
                hint: "store the token alone, not wrapped or as JSON")
        }
        return String(decoding: bytes, as: UTF8.self)
    }

    private func send(_ post: OwnRequest) throws(Problem) -> (head: ResponseHead, body: [UInt8]) {
        var outcome = Result<(head: ResponseHead, body: [UInt8]), Problem>.failure(Problem("no answer came"))
        upstream.loop.run { [upstream, timeout] in
            do throws(Problem) {
                outcome = .success(
                    try await upstream.send(
                        post, as: .gateway(identity: nil), sizeLimit: RenewalAnswer.sizeLimit,
                        timeout: timeout))
            } catch {
                outcome = .failure(error)
            }
        }
        do { return try outcome.get() } catch {
            let endpoint = vault.url.origin.endpoint
            throw Problem(
                "cannot reach Vault at \(endpoint): \(error)",
                hint: error.hint ?? "`pingate probe \(endpoint)` shows how far a connection gets")
        }
    }

    private static func refusal(status: Int, errors: [String], tokenName: String) -> Problem {
        let words = errors.joined(separator: "; ").split(whereSeparator: \.isWhitespace).joined(
            separator: " ")
        let said = String(words.unicodeScalars.prefix(400)).printable
        let hint =
            switch status {
            case 403: "check that the token in \(tokenName) is alive, and may update that path"
            case 400: "change the role, or `subject`, `names` and `key_type` under `renew`"
            case 503: "see whether Vault is sealed"
            default: "`vault` must be the URL of MOUNT/sign/ROLE; no redirect is followed"
            }
        return Problem(
            "Vault answered \(status)" + (said.isEmpty ? ", with no certificate" : ": \(said)"), hint: hint)
    }
}
