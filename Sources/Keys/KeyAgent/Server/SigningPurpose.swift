import COpenSSL
import FoundationEssentials
import PKI
import Support

/// What a message is, judged by its shape. The agent signs nothing else, so a proxy that has been taken
/// over cannot sign a payment order, or make itself a CA.
enum SigningPurpose: Equatable, CustomStringConvertible {
    case handshake
    case clientAssertion
    case leafCertificate(names: [String])

    static let longestLeafLife = Duration.days(825)
    static let longestAssertionLife = Duration.hours(1)

    /// What a client identity may sign.
    init?(ofClientMessage message: [UInt8], using scheme: SignatureScheme, at now: Timestamp) {
        if Self.isTranscript(message) || (scheme.isStrong && Self.isCertificateVerify(message)) {
            self = .handshake
        } else if scheme.isStrong, Self.isAssertion(message, at: now) {
            self = .clientAssertion
        } else {
            return nil
        }
    }

    /// What the CA may sign: the body of a certificate that is good for a TLS server and nothing more.
    init?(ofCertificate body: [UInt8], using scheme: SignatureScheme, at now: Timestamp) {
        // OpenSSL parses only whole certificates, so the body gets an arbitrary algorithm and no signature.
        let whole = DER.signed(body, algorithm: DER.sequence(DER.object(NID_ED25519)), signature: [])
        guard scheme.isStrong, whole.count <= 64 << 10, let leaf = Certificate(der: whole) else { return nil }
        defer { ERR_clear_error() }
        guard Self.isOnlyForServers(leaf), leaf.notAfter <= now + Self.longestLeafLife else { return nil }
        // The bytes to be signed must be exactly those that were judged.
        guard encodeDER({ i2d_re_X509_tbs(leaf.pointer, $0) }) == body else { return nil }
        self = .leafCertificate(names: leaf.alternativeNames)
    }

    var description: String {
        switch self {
        case .handshake: "TLS handshake"
        case .clientAssertion: "client assertion"
        case .leafCertificate(let names): "certificate for \(names.joined(separator: ", ").prefix(512))"
        }
    }

    /// The certificate must state its limits: an extension that is absent would allow every use.
    private static func isOnlyForServers(_ leaf: Certificate) -> Bool {
        let flags = Int32(bitPattern: X509_get_extension_flags(leaf.pointer))
        let required = EXFLAG_BCONS | EXFLAG_KUSAGE | EXFLAG_XKUSAGE
        let forbidden = EXFLAG_CA | EXFLAG_INVALID
        guard flags & required == required, flags & forbidden == 0 else { return false }
        let canIssue = X509_get_key_usage(leaf.pointer) & UInt32(KU_KEY_CERT_SIGN | KU_CRL_SIGN) != 0
        return !canIssue && purposes(of: leaf) == [NID_server_auth]
    }

    private static func purposes(of certificate: Certificate) -> [Int32] {
        let usages = OpaquePointer(X509_get_ext_d2i(certificate.pointer, NID_ext_key_usage, nil, nil))
        defer { EXTENDED_KEY_USAGE_free(usages) }
        return stackElements(usages).map { OBJ_obj2nid(OpaquePointer($0)) }
    }

    private static let certificateVerifyPrefix =
        [UInt8](repeating: 0x20, count: 64) + "TLS 1.3, client CertificateVerify\0".utf8

    /// RFC 8446, section 4.4.3: a fixed prefix, then the handshake's SHA-256 or SHA-384 hash.
    private static func isCertificateVerify(_ message: [UInt8]) -> Bool {
        message.starts(with: certificateVerifyPrefix)
            && [32, 48].contains(message.count - certificateVerifyPrefix.count)
    }

    /// RFC 5246, section 7.4.8: every handshake message from ClientHello to ClientKeyExchange.
    private static func isTranscript(_ message: [UInt8]) -> Bool {
        let headerSize = 4
        var types: [HandshakeType] = []
        var rest = message[...]
        while let first = rest.first {
            guard let type = HandshakeType(rawValue: first), types.count < 9 else { return false }
            // The header is the type, then the body's size in three bytes.
            let size = headerSize + rest.dropFirst().prefix(3).reduce(0) { $0 << 8 | Int($1) }
            guard size <= rest.count else { return false }
            types.append(type)
            rest = rest.dropFirst(size)
        }
        let opening: [HandshakeType] = [.clientHello, .serverHello, .certificate]
        let middles: [[HandshakeType]] = [
            [], [.certificateStatus], [.serverKeyExchange], [.certificateStatus, .serverKeyExchange],
        ]
        let closing: [HandshakeType] = [
            .certificateRequest, .serverHelloDone, .certificate, .clientKeyExchange,
        ]
        return middles.contains { types == opening + $0 + closing }
    }

    /// RFC 7523, section 3: a short-lived token in which a client vouches for itself. Other claims are
    /// refused, because some banks take payment orders as signed tokens.
    private static func isAssertion(_ message: [UInt8], at now: Timestamp) -> Bool {
        guard message.count <= 8192 else { return false }
        let parts = message.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
        guard parts.count == 2,
            let header = decode(parts[0], as: AssertionHeader.self),
            let claims = decode(parts[1], as: AssertionClaims.self),
            let names = decode(parts[1], as: [String: Ignored].self).map({ Set($0.keys) })
        else { return false }
        return header.alg != "none" && claims.iss == claims.sub && names.contains("aud")
            && names.isSubset(of: ["iss", "sub", "aud", "exp", "nbf", "iat", "jti"])
            && (now.seconds...(now + longestAssertionLife).seconds).contains(claims.exp)
    }

    private static func decode<Value: Decodable>(_ base64URL: ArraySlice<UInt8>, as type: Value.Type)
        -> Value?
    {
        guard let json = [UInt8](base64URL: base64URL), String(validating: json, as: UTF8.self) != nil
        else { return nil }
        return try? JSONDecoder().decode(type, from: Data(json))
    }
}

private enum HandshakeType: UInt8 {
    case clientHello = 1
    case serverHello = 2
    case certificate = 11
    case serverKeyExchange = 12
    case certificateRequest = 13
    case serverHelloDone = 14
    case clientKeyExchange = 16
    case certificateStatus = 22
}

private struct AssertionHeader: Decodable {
    let alg: String
}

private struct AssertionClaims: Decodable {
    let iss: String
    let sub: String
    let exp: Int
}

private struct Ignored: Decodable {
    init(from decoder: any Decoder) {}
}

extension SignatureScheme {
    /// With a broken hash, one signature could stand for a second message of another shape.
    fileprivate var isStrong: Bool { digest != .sha1 && digest != .md5AndSHA1 }
}
