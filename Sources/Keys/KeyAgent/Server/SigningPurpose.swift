import COpenSSL
import PKI
import Support

/// What a message is, judged by its shape. The agent signs nothing else, so a proxy that has been taken
/// over can use an identity only as the configuration does, and cannot make itself a CA.
enum SigningPurpose: Equatable, CustomStringConvertible {
    case handshake
    case clientAssertion
    case bearerGrant
    case request(scheme: String)
    case leafCertificate(names: [String])

    static let longestLeafLife = Duration.days(825)
    /// How far ahead a request's signature may be dated, so that none can be laid in for later.
    private static let clockSkew = Duration.minutes(5)

    init(_ use: KeyUse) {
        switch use {
        case .handshake: self = .handshake
        case .clientAssertion: self = .clientAssertion
        case .bearerGrant: self = .bearerGrant
        case .cavage: self = .request(scheme: "draft-cavage")
        case .messageSignature: self = .request(scheme: "RFC 9421")
        case .openBanking: self = .request(scheme: "Open Banking")
        }
    }

    /// What a client identity with those uses may sign.
    init?(
        ofClientMessage message: [UInt8], using scheme: SignatureScheme,
        among uses: [KeyUse] = [.handshake, .clientAssertion], at now: Timestamp
    ) {
        // TLS 1.0 and 1.1 have only weak hashes.
        let candidates = uses.filter { scheme.isStrong || ($0 == .handshake && Self.isTranscript(message)) }
        guard let use = candidates.first(where: { Self.hasShape(message, of: $0, at: now) }) else {
            return nil
        }
        self.init(use)
    }

    /// What the CA may sign: the body of a certificate that is good for a TLS server and nothing more.
    init?(ofCertificate body: [UInt8], using scheme: SignatureScheme, at now: Timestamp) {
        // OpenSSL parses only whole certificates, so the body gets an arbitrary algorithm and no signature.
        let whole = DER.signed(body, algorithm: DER.sequence(DER.object(NID_ED25519)), signature: [])
        guard scheme.isStrong, whole.count <= 64 << 10, let leaf = Certificate.leavingKeyEncoded(der: whole)
        else { return nil }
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
        case .bearerGrant: "JWT-bearer grant"
        case .request(let scheme): "\(scheme) request"
        case .leafCertificate(let names): "certificate for \(names.joined(separator: ", ").prefix(512))"
        }
    }

    private static func hasShape(_ message: [UInt8], of use: KeyUse, at now: Timestamp) -> Bool {
        switch use {
        case .handshake: isTranscript(message) || isCertificateVerify(message)
        case .clientAssertion: UnsignedToken(message)?.isClientAssertion(at: now) == true
        case .bearerGrant(let issuer, let subject):
            UnsignedToken(message)?.isBearerGrant(from: issuer, for: subject, at: now) == true
        case .cavage(let components): components.admitCavageString(message)
        case .messageSignature(let components):
            components.admitSignatureBase(message, createdBy: now + clockSkew)
        case .openBanking(let issuer):
            UnsignedToken(message)?.isOpenBankingSignature(from: issuer, issuedBy: now + clockSkew) == true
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

extension SignatureScheme {
    /// With a broken hash, one signature could stand for a second message of another shape.
    fileprivate var isStrong: Bool { digest != .sha1 && digest != .md5AndSHA1 }
}
