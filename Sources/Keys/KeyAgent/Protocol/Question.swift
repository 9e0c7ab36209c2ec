import Keychain
import PKI

/// A request together with the type of its answer, so that no caller can read an answer as the wrong type.
package struct Question<Value: Packable>: Sendable {
    let request: Request

    private init(_ request: Request) { self.request = request }

    /// KeychainService+Upkeep.swift has the type of each answer.
    static func upkeep(_ request: UpkeepRequest) -> Self { Self(.upkeep(request)) }
}

extension Question<Int> {
    package static var revision: Self { Self(.revision) }
}

extension Question<SignerDescription> {
    static func certificates(_ name: SignerName) -> Self { Self(.certificates(name)) }
}

extension Question<[UInt8]> {
    static func sign(_ name: SignerName, publicKey: [UInt8], _ scheme: SignatureScheme, message: [UInt8])
        -> Self
    {
        Self(.sign(name, publicKey: publicKey, scheme, message: message))
    }

    static func secret(_ name: String) -> Self { Self(.secret(name)) }

    /// The answer is the signed request, in DER.
    package static func requestCertificate(identity: String, _ request: CertificateRequest) -> Self {
        Self(.requestCertificate(identity: identity, request))
    }
}

extension Question<[[UInt8]]> {
    static var authorityRoots: Self { Self(.authorityRoots) }
}

extension Question<[UInt8]?> {
    static func login(_ name: String) -> Self { Self(.login(name)) }
}

extension Question<Bool> {
    static func replaceLogin(_ name: String, old: Secret?, new: Secret?) -> Self {
        Self(.replaceLogin(name, old: old, new: new))
    }
}

extension Question<KeychainStatus> {
    package static var status: Self { Self(.status) }
}

extension Question<PendingRekey?> {
    package static var pendingRekey: Self { Self(.pendingRekey) }
}

extension Question<Verification> {
    package static func verify(discardingDamaged: Bool) -> Self {
        Self(.verify(discardingDamaged: discardingDamaged))
    }
}

extension Question<[Attributes]> {
    static func list(_ query: Query) -> Self { Self(.list(query)) }
}

extension Question<Item> {
    package static func read(_ query: Query, proof: Secret?) -> Self { Self(.read(query, proof: proof)) }
}

extension Question<Archive> {
    package static var exportItems: Self { Self(.exportItems) }
}

extension Question<SealedCopy> {
    package static var sealedCopy: Self { Self(.sealedCopy) }
}

extension Question<WrappedFileKey> {
    package static func wrapFileKey(_ key: Secret) -> Self { Self(.wrapFileKey(key)) }
}

extension Question<Secret> {
    package static func unwrapFileKey(_ key: WrappedFileKey) -> Self { Self(.unwrapFileKey(key)) }
}
