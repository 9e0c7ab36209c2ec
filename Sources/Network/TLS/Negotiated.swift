import COpenSSL
import PKI
import Support

/// What a handshake settled on.
package struct Negotiated: Hashable, Sendable {
    package let version: TLSVersion
    /// The cipher suite, as OpenSSL names it.
    package let suite: String
    /// The key exchange's group, such as `X25519MLKEM768`. Nil for RSA key exchange, which has none.
    package let group: String?
    package let isResumed: Bool
    /// Those that the peer's certificate and the key exchange use.
    package let extraCurves: [ExtraCurve]
    /// RFC 5746. Always true in TLS 1.3, which cannot be renegotiated.
    package let hasSecureRenegotiation: Bool
    /// Whether the peer signed the handshake with SHA-1.
    package let isSignedWithSHA1: Bool

    /// Whether the key exchange resists a quantum computer.
    package var isPostQuantum: Bool { group.map(TLSOffer.postQuantumGroups.contains) ?? false }
}

extension TLSSession {
    /// Known once the handshake has paused for a certificate, or has finished.
    package var negotiated: Negotiated? {
        guard let version, let cipher = SSL_get_pending_cipher(ssl) ?? SSL_get_current_cipher(ssl) else {
            return nil
        }
        let group = shim_negotiated_group(ssl)
        let curves = [
            peerCertificate?.publicKey.flatMap(ExtraCurve.init(of:)),
            ExtraCurve(identifier: group),
        ]
        return Negotiated(
            version: version, suite: String(cString: SSL_CIPHER_get_name(cipher)),
            group: SSL_group_to_name(ssl, group).map { String(cString: $0) }, isResumed: isResumed,
            extraCurves: curves.compactMap(\.self).distinct,
            hasSecureRenegotiation: version == .tls13 || shim_has_secure_renegotiation(ssl) == 1,
            isSignedWithSHA1: shim_peer_signature_digest(ssl) == NID_sha1)
    }

    package var version: TLSVersion? { TLSVersion(rawValue: UInt16(clamping: SSL_version(ssl))) }

    package var isResumed: Bool { SSL_session_reused(ssl) == 1 }

    /// The origin's certificates as it sent them. Nothing has judged them.
    package var peerChain: [Certificate] {
        stackElements(SSL_get_peer_cert_chain(ssl)).map { Certificate(retaining: OpaquePointer($0)) }
    }

    /// A client's certificate, which the context has verified.
    package var peerCertificate: Certificate? {
        SSL_get0_peer_certificate(ssl).map(Certificate.init(retaining:))
    }

    /// The path on which a client's certificate was verified, from that certificate to the anchor.
    package var clientPath: [Certificate] {
        stackElements(SSL_get0_verified_chain(ssl)).map { Certificate(retaining: OpaquePointer($0)) }
    }

    package var speaksHTTP2: Bool { chosenProtocol == "h2" }

    /// What the server chose by ALPN, if anything.
    package var chosenProtocol: String? {
        var name: UnsafePointer<UInt8>?
        var count: UInt32 = 0
        SSL_get0_alpn_selected(ssl, &name, &count)
        guard count > 0 else { return nil }
        return String(decoding: UnsafeBufferPointer(start: name, count: Int(count)), as: UTF8.self)
    }

    package var stapledResponse: [UInt8]? {
        var bytes: UnsafePointer<UInt8>?
        let count = shim_staple(ssl, &bytes)
        return count > 0 ? Array(UnsafeBufferPointer(start: bytes, count: count)) : nil
    }

    /// The issuers whose client certificates the origin says it takes.
    package var acceptableIssuers: [String] {
        stackElements(SSL_get0_peer_CA_list(ssl)).map { distinguishedName(OpaquePointer($0)) }
    }

    /// The name in a caller's SNI.
    package var serverName: String? {
        SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name).map { String(cString: $0) }
    }
}
