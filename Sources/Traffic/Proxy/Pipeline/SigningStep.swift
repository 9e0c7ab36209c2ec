import Credentials
import EventLoop
import HTTP
import Policy
import Support
import Upstream

/// Signs the request with each signature among its credentials, in their order. It must be the last step, so
/// that what it signs is what leaves.
final class SigningStep: RequestStep {
    /// A signature states its time in whole seconds. One that is older than this is made again before it leaves.
    private static let freshMilliseconds = 1000

    private let admission: Admission
    private let vault: CredentialVault
    private let upstream: Upstream
    /// By credential. The step is replaced whenever the keychain changes.
    private var signers: [String: RequestSigner] = [:]

    init(admission: Admission, vault: CredentialVault, upstream: Upstream) {
        self.admission = admission
        self.vault = vault
        self.upstream = upstream
    }

    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        let signatures = request.credentials.filter(\.isSignature)
        guard let first = signatures.first else { return .done }
        try admission.requireTLS(for: first)
        if request.body == nil, let limit = bodyLimit(of: signatures, for: request.head) {
            return .needsBody(limit: limit)
        }
        var signed = signable(request)
        for credential in signatures {
            guard let signer = signers[credential.name], signer.isQuick(forBodyOf: request.body?.count ?? 0)
            else {
                return .mustWait
            }
            do { try signer.sign(&signed) } catch { throw admission.unsigned(by: credential, because: error) }
        }
        adopt(signed, in: &request)
        return .done
    }

    func runWaiting(on request: inout OutboundRequest) async throws(Refusal) {
        var signed = signable(request)
        for credential in request.credentials {
            guard let settings = credential.signature else { continue }
            let signer = try await signer(of: credential, settings)
            do { signed = try await signer.signed(signed) } catch {
                throw admission.unsigned(by: credential, because: error)
            }
        }
        adopt(signed, in: &request)
    }

    /// A rule's limits, or a primary that does not answer, can hold a request up for longer than a partner
    /// accepts its signature.
    func refresh(_ request: inout OutboundRequest) async throws(Refusal) -> Bool {
        guard let signing = request.signing,
            upstream.loop.now.milliseconds(since: signing.time) > Self.freshMilliseconds
        else { return false }
        request.edits = signing.editsBefore
        try await runWaiting(on: &request)
        return true
    }

    /// Nil if no signature covers the body.
    private func bodyLimit(of signatures: [Credential], for head: RequestHead) -> Int? {
        let limits = upstream.configuration.limits
        return signatures.compactMap { $0.signature?.bodyLimit(for: head, under: limits) }.min()
    }

    private func adopt(_ signed: SignableRequest, in request: inout OutboundRequest) {
        request.signing = (time: upstream.loop.now, editsBefore: request.edits)
        request.edits = signed.edits
        request.signatories = request.credentials.compactMap { signers[$0.name]?.signatory }.distinct
    }

    private func signable(_ request: OutboundRequest) -> SignableRequest {
        SignableRequest(request.head, edits: request.edits, body: request.body, to: admission.endpoint)
    }

    private func signer(of credential: Credential, _ settings: SignatureSettings) async throws(Refusal)
        -> RequestSigner
    {
        if let known = signers[credential.name] { return known }
        do {
            let made = try await vault.signer(for: settings, on: upstream.loop)
            signers[credential.name] = made
            return made
        } catch {
            throw admission.unavailable(credential, because: error)
        }
    }
}
