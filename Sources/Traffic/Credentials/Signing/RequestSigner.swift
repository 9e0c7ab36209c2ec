import EventLoop
import Policy
import Support
import Telemetry

/// A signature credential whose key has been read, ready for any number of requests.
package struct RequestSigner: Sendable {
    /// Hashing a larger body would hold up the other requests on the loop.
    private static let quickBodyLimit = 64 << 10

    /// Nil if the key is a secret and not an identity.
    package let signatory: Signatory?
    private let scheme: any SigningScheme
    private let key: SigningKey
    private let turns: SigningTurns

    /// Whether `sign` may be called on an event loop.
    package func isQuick(forBodyOf count: Int) -> Bool { !key.mayBlock && count <= Self.quickBodyLimit }

    package func sign(_ request: inout SignableRequest) throws(SigningFailure) {
        try scheme.sign(&request, with: key)
    }

    /// Signs on another thread, in this key's turn.
    package func signed(_ request: SignableRequest) async throws(SigningFailure) -> SignableRequest {
        try await turns.take()
        defer { turns.finish() }
        return try await WorkerPool.waiting.run { () throws(SigningFailure) in
            var signed = request
            try sign(&signed)
            return signed
        }
    }
}

extension RequestSigner {
    init(_ settings: SignatureSettings, keychain: KeychainCache, on loop: EventLoop) async throws(Problem) {
        scheme = settings.signingScheme
        turns = keychain.turns(of: settings.key)
        switch settings.key {
        case .identity(let name):
            let identity = try await keychain.identity(named: name, on: loop)
            key = try SigningKey(identity, named: name, for: settings)
            signatory = Signatory(identity: name, serial: identity.certificate.serialText)
        case .secret(let name, let encoding):
            signatory = nil
            key = try await SigningKey(
                secret: keychain.secret(named: name, on: loop), named: name, in: encoding,
                id: settings.keyID?.fixedText ?? "")
        }
    }
}

extension CredentialVault {
    package func signer(for settings: SignatureSettings, on loop: EventLoop) async throws(Problem)
        -> RequestSigner
    {
        try await RequestSigner(settings, keychain: keychain, on: loop)
    }
}
