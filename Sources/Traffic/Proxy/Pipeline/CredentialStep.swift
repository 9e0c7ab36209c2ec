import Addresses
import Credentials
import HTTP
import Policy
import Support
import Upstream

/// Puts the chosen credentials into the request, each in place of whatever the caller sent in its field.
/// Signatures are left to `SigningStep`.
final class CredentialStep: RequestStep {
    private let admission: Admission
    private let vault: CredentialVault
    private let upstream: Upstream
    /// The stored secrets that have been read. The step is replaced whenever the keychain changes. A route has so
    /// few that a search is quicker than a hash.
    private var stored: [(credential: Credential, prepared: PreparedCredential)] = []

    init(admission: Admission, vault: CredentialVault, upstream: Upstream) {
        self.admission = admission
        self.vault = vault
        self.upstream = upstream
    }

    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        let isAtHand = request.credentials.allSatisfy { position(of: $0) != nil || $0.isSignature }
        guard isAtHand else { return .mustWait }
        for credential in request.credentials {
            if let position = position(of: credential) { add(stored[position].prepared, to: &request) }
        }
        return .done
    }

    func runWaiting(on request: inout OutboundRequest) async throws(Refusal) {
        for credential in request.credentials where !credential.isSignature {
            try admission.requireTLS(for: credential)
            let prepared: PreparedCredential
            do {
                prepared = try await vault.prepare(
                    credential, identity: admission.identityName, caller: admission.destination.caller,
                    through: upstream)
            } catch {
                throw admission.unavailable(credential, because: error)
            }
            if !prepared.isRenewable, position(of: credential) == nil {
                stored.append((credential, prepared))
            }
            add(prepared, to: &request)
        }
    }

    private func position(of credential: Credential) -> Int? {
        stored.indices.first { stored[$0].credential === credential }
    }

    private func add(_ prepared: PreparedCredential, to request: inout OutboundRequest) {
        request.edits.set(
            RequestEdits.Field(name: prepared.field.name, value: prepared.field.value, isSecret: true))
        if prepared.isRenewable { request.watchers.append(TokenRenewal(prepared)) }
        guard !prepared.redactions.isEmpty else { return }
        request.edits.set(
            RequestEdits.Field(name: "Accept-Encoding", value: Array("identity".utf8), isSecret: false))
        request.watchers.append(SecretRedaction(hiding: prepared.redactions, from: admission.endpoint))
    }
}

/// Answers a 401 by getting a new token, and asking for the request to be sent again with it.
private final class TokenRenewal: ResponseWatcher {
    private let token: PreparedCredential

    init(_ token: PreparedCredential) { self.token = token }

    var mayAskToResend: Bool { true }

    func review(_ head: inout ResponseHead, answersResend: Bool) throws(Refusal) -> Bool {
        if head.status == 401 { return !answersResend && token.replace() }
        if !head.isInterim || head.opensWebSocket { token.noteAcceptance() }
        return false
    }

    func pass(_ body: Bytes, to next: (Bytes) -> Void) { next(body) }
    func end(trailers: Fields?, to next: (Bytes) -> Void) -> Fields? { trailers }
}

/// Keeps a secret that the origin repeats out of the response.
private final class SecretRedaction: ResponseWatcher {
    private var redactor: Redactor
    private let endpoint: Endpoint

    init(hiding secrets: [String], from endpoint: Endpoint) {
        redactor = Redactor(hiding: secrets)
        self.endpoint = endpoint
    }

    var mayAskToResend: Bool { false }

    func review(_ head: inout ResponseHead, answersResend: Bool) throws(Refusal) -> Bool {
        guard !head.hasEncodedBody else {
            let detail =
                "\(endpoint) compressed its response unasked, so the secret cannot be redacted from it"
            throw .fault(.badResponse, detail: detail)
        }
        head = head.masked(by: redactor.masking)
        return false
    }

    func pass(_ body: Bytes, to next: (Bytes) -> Void) {
        let passed = redactor.pass(body)
        passed.withUnsafeBytes(next)
    }

    func end(trailers: Fields?, to next: (Bytes) -> Void) -> Fields? {
        redactor.remainder.withUnsafeBytes(next)
        return trailers?.masked(by: redactor.masking)
    }
}
