import HTTP
import PKI
import Policy
import Support

/// One way of signing requests. The settings of each scheme conform, in a file of their own.
protocol SigningScheme: Sendable {
    /// Whether the whole body has to be at hand before this request can be signed.
    func needsBody(of head: RequestHead) -> Bool

    /// Adds the signature, and the fields that it needs. It blocks if the key does.
    func sign(_ request: inout SignableRequest, with key: SigningKey) throws(SigningFailure)
}

package enum SigningFailure: Error, Sendable {
    /// The request lacks something that the scheme signs.
    case badRequest(Problem)
    /// The key cannot be had, or did not sign.
    case unavailable(Problem)

    package var problem: Problem {
        switch self {
        case .badRequest(let problem), .unavailable(let problem): problem
        }
    }

    /// Runs `body`, and counts its failure as `unavailable`.
    static func wrapping<Value>(_ body: () throws(Problem) -> Value) throws(SigningFailure) -> Value {
        do { return try body() } catch { throw .unavailable(error) }
    }
}

extension SignatureSettings {
    var signingScheme: any SigningScheme {
        switch scheme {
        case .messageSignature(let settings): settings
        case .cavage(let settings): settings
        case .openBanking(let settings): settings
        case .aws(let settings): settings
        case .hmac(let settings): settings
        }
    }

    /// The largest body that this request may have. Nil if its body is not signed, and so may stream.
    package func bodyLimit(for head: RequestHead, under limits: Limits) -> Int? {
        guard signingScheme.needsBody(of: head) else { return nil }
        guard case .openBanking = scheme else { return limits.signedBodyBytes }
        return min(limits.signedBodyBytes, OpenBankingSettings.bodyLimit)
    }
}

extension SignatureScheme.Digest {
    func of(_ message: [UInt8]) throws(SigningFailure) -> [UInt8] {
        try SigningFailure.wrapping { () throws(Problem) in try hash(message) }
    }

    func of(_ message: [UInt8], keyedBy key: [UInt8]) throws(SigningFailure) -> [UInt8] {
        try SigningFailure.wrapping { () throws(Problem) in try hmac(message, key: key) }
    }
}
