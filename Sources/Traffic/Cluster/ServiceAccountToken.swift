import FoundationEssentials
import Policy
import Support

/// Why a token names no caller. It is shown to whoever sent the token, and never repeats the token.
package struct TokenRefusal: Error, Equatable, Sendable {
    /// Completes a sentence that begins "the token".
    package let detail: String
    package let fix: String

    static let malformed = TokenRefusal(
        detail: "is not a service account's signed token",
        fix: "send what a projected `serviceAccountToken` volume holds")
    static let unknownKey = TokenRefusal(
        detail: "is signed by none of the cluster's keys",
        fix: "use a token of the cluster that `kubernetes` names")
    /// The token may be a good one, under a key that is newer than the last fetch.
    static let unknownKeyWhileFetchesFail = TokenRefusal(
        detail:
            "is signed by none of the cluster's keys that the gateway has, and it cannot fetch newer ones",
        fix: "mend what `cluster-keys-failed` says in the gateway's log")
}

/// A JSON Web Token as a caller sent it, of which nothing is believed yet.
package struct ServiceAccountToken: Sendable {
    private struct Header: Decodable {
        let alg: ClusterKeys.Algorithm
        let kid: String?
        /// Extensions that must be understood, as none is here.
        let crit: [String]?
    }

    /// Real ones have about a thousand bytes.
    package static let sizeLimit = 8192
    /// The header is the only JSON that is parsed before the signature has passed.
    private static let headerSizeLimit = 512

    private let header: Header
    private let signedPart: [UInt8]
    private let payload: [UInt8]
    private let signature: [UInt8]

    package init(_ text: [UInt8]) throws(TokenRefusal) {
        guard text.count <= Self.sizeLimit else { throw .malformed }
        let parts = text.split(separator: UInt8(ascii: "."), maxSplits: 3, omittingEmptySubsequences: false)
        guard parts.count == 3, parts[0].count <= Self.headerSizeLimit,
            let headerBytes = Self.decoded(parts[0]), let payload = Self.decoded(parts[1]),
            let signature = Self.decoded(parts[2]),
            let header = try? JSONDecoder().decode(Header.self, from: Data(headerBytes)), header.crit == nil
        else { throw .malformed }
        self.header = header
        self.payload = payload
        self.signature = signature
        signedPart = Array(text[..<parts[1].endIndex])
    }

    /// Whether bytes that came as a password are meant as a token: each begins with the Base64 of `{"`.
    package static func resembles(_ text: some Collection<UInt8>) -> Bool {
        text.starts(with: "ey".utf8) && text.count { $0 == UInt8(ascii: ".") } == 2
    }

    /// What the token says, if one of the keys signed it. It takes too long for an event loop.
    package func claims(signedByOneOf keys: ClusterKeys) throws(TokenRefusal) -> ServiceAccountClaims {
        let candidates = keys.all.filter { key in
            key.algorithm == header.alg && (key.id == header.kid || key.id == nil || header.kid == nil)
        }
        guard candidates.contains(where: { $0.verifies(signature, of: signedPart) }) else {
            throw .unknownKey
        }
        return try ServiceAccountClaims(json: payload)
    }

    /// Nil unless the text is the one spelling of its bytes, so that a token cannot be dressed up as many.
    private static func decoded(_ part: ArraySlice<UInt8>) -> [UInt8]? {
        [UInt8](base64URL: part).flatMap { $0.base64URL.utf8.elementsEqual(part) ? $0 : nil }
    }
}
