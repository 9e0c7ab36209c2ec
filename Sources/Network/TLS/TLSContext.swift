import COpenSSL
import EventLoop
import PKI
import Support

/// Settings that sessions share. In either role a handshake pauses where it needs a certificate of ours.
package final class TLSContext: Sendable {
    /// Callers' sessions that are kept for resuming. Each takes about 1 KiB.
    private static let sessionLimit = 4096

    /// An `SSL_CTX`, which OpenSSL lets threads share once it is set up.
    nonisolated(unsafe) let pointer: OpaquePointer

    private init(method: OpaquePointer?, minimumVersion: TLSVersion) throws(OpenSSLError) {
        pointer = try require(SSL_CTX_new(method))
        SSL_CTX_clear_options(pointer, .max)
        SSL_CTX_set_options(pointer, shim_op_baseline)
        shim_set_mode(pointer, Int(SSL_MODE_RELEASE_BUFFERS) | Int(SSL_MODE_NO_AUTO_CHAIN))
        // The lists set the floor, and the evaluator names a weak key better than a failed handshake does.
        SSL_CTX_set_security_level(pointer, 0)
        try require(shim_set_versions(pointer, Int32(minimumVersion.rawValue), TLS1_3_VERSION))
        try require(SSL_CTX_set_ciphersuites(pointer, TLSOffer.tls13Suites.joined(separator: ":")))
        SSL_CTX_set_cert_cb(
            pointer, { ssl, _ in TLSSession.of(ssl)?.hasChosenCertificate() == true ? 1 : -1 }, nil)
        SSL_CTX_set_info_callback(pointer) { ssl, event, value in
            if event == SSL_CB_HANDSHAKE_DONE { TLSSession.of(ssl)?.noteHandshakeDone() }
            if event & SSL_CB_ALERT != 0 {
                TLSSession.of(ssl)?.noteAlert(value, sent: event & SSL_CB_WRITE != 0)
            }
        }
    }

    deinit { SSL_CTX_free(pointer) }

    /// For the connections of callers. Their sessions can be resumed only while this context is in use.
    /// With `ifAny` set, a caller may also come without a certificate.
    package static func server(requiringClientsFrom authorities: [Certificate] = [], ifAny: Bool = false)
        throws(OpenSSLError)
        -> TLSContext
    {
        let context = try TLSContext(method: TLS_server_method(), minimumVersion: .tls12)
        try context.setLists(
            ciphers: TLSOffer.modernCiphers.map { "ECDHE-ECDSA-\($0)" }.joined(separator: ":"),
            groups: TLSOffer.groups, signatures: TLSOffer.signatureAlgorithms)
        SSL_CTX_set_options(context.pointer, shim_op_no_renegotiation)
        let demand =
            authorities.isEmpty
            ? SSL_VERIFY_NONE : SSL_VERIFY_PEER | (ifAny ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT)
        // OpenSSL judges a caller's chain: any of the authorities may end it, and weak keys are out.
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.pointer), UInt(X509_V_FLAG_PARTIAL_CHAIN))
        if !authorities.isEmpty { SSL_CTX_set_security_level(context.pointer, 2) }
        SSL_CTX_set_verify(context.pointer, demand, nil)
        for authority in authorities {
            try require(X509_STORE_add_cert(SSL_CTX_get_cert_store(context.pointer), authority.pointer))
        }
        // A ticket then names a session that is kept here, which costs far less than sealing it into one.
        SSL_CTX_set_options(context.pointer, shim_op_no_ticket)
        shim_set_session_cache_size(context.pointer, sessionLimit)
        // Resuming would let a caller in after its certificate had expired.
        let resumes = authorities.isEmpty
        shim_set_session_cache_mode(
            context.pointer, Int(resumes ? SSL_SESS_CACHE_SERVER : SSL_SESS_CACHE_OFF))
        try require(SSL_CTX_set_num_tickets(context.pointer, resumes ? 1 : 0))
        SSL_CTX_set_alpn_select_cb(context.pointer, selectProtocol, nil)
        return context
    }

    /// For connections to origins. OpenSSL judges no chain here: the evaluator does, at the pause or
    /// at the end of the handshake.
    package static func client(offering offer: TLSOffer) throws(OpenSSLError) -> TLSContext {
        let context = try TLSContext(method: TLS_client_method(), minimumVersion: offer.minimumVersion)
        let pointer = context.pointer
        try context.setLists(
            ciphers: offer.cipherList, groups: offer.groups, signatures: offer.signatureAlgorithms)
        if !offer.allowsRenegotiation { SSL_CTX_set_options(pointer, shim_op_no_renegotiation) }
        let highest = offer.avoidsPSS ? min(offer.maximumVersion, .tls12) : offer.maximumVersion
        try require(shim_set_versions(pointer, Int32(offer.minimumVersion.rawValue), Int32(highest.rawValue)))
        if offer.avoidsPSS {
            try require(shim_set_own_signature_algorithms(pointer, "RSA+SHA256:RSA+SHA384:RSA+SHA512"))
        }
        if offer.admitsLegacyServers { SSL_CTX_set_options(pointer, shim_op_legacy_server_connect) }
        SSL_CTX_set_post_handshake_auth(pointer, 1)
        SSL_CTX_set_verify(pointer, SSL_VERIFY_PEER, nil)
        SSL_CTX_set_cert_verify_callback(pointer, keepFirstCertificate, nil)
        shim_set_session_cache_mode(pointer, Int(SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL))
        SSL_CTX_sess_set_new_cb(pointer) { ssl, session in
            TLSSession.of(ssl)?.ticket = session.flatMap(SessionTicket.init(copying:))
            return 0
        }
        let timestamps = UInt32(TLSEXT_TYPE_signed_certificate_timestamp)
        let messages = UInt32(
            SSL_EXT_CLIENT_HELLO | SSL_EXT_TLS1_2_SERVER_HELLO | SSL_EXT_TLS1_3_CERTIFICATE
                | SSL_EXT_TLS1_3_CERTIFICATE_REQUEST)
        try require(
            SSL_CTX_add_custom_ext(
                pointer, timestamps, messages, askInHelloOnly, nil, nil, keepTimestamps, nil))
        return context
    }

    /// Frees the callers' sessions that were kept for resuming.
    package func forgetSessions() { shim_flush_sessions(pointer) }

    private func setLists(ciphers: String, groups: String, signatures: String) throws(OpenSSLError) {
        try require(SSL_CTX_set_cipher_list(pointer, ciphers))
        try require(shim_set_groups(pointer, groups))
        try require(shim_set_signature_algorithms(pointer, signatures))
    }
}

/// What a session offers by ALPN, or chooses from.
package struct ApplicationProtocols: Equatable, Sendable {
    package static let unnamed = Self([])
    package static let http1 = Self(["http/1.1"])
    package static let http2AndHTTP1 = Self(["h2", "http/1.1"])

    /// Each name after its length, the preferred first.
    let entries: [[UInt8]]

    package init(_ names: [String]) { entries = names.map { [UInt8(clamping: $0.utf8.count)] + $0.utf8 } }
}

private let selectProtocol: SSL_CTX_alpn_select_cb_func = {
    ssl, chosen, chosenLength, offered, offeredLength, _ in
    for ours in TLSSession.of(ssl)?.protocols.entries ?? [] {
        // The match points into the first list, so that must be the one that outlives this call.
        var match: UnsafeMutablePointer<UInt8>?
        let outcome = SSL_select_next_proto(
            &match, chosenLength, offered, offeredLength, ours, UInt32(ours.count))
        guard outcome == OPENSSL_NPN_NEGOTIATED else { continue }
        chosen?.pointee = UnsafePointer(match)
        return SSL_TLSEXT_ERR_OK
    }
    return SSL_TLSEXT_ERR_NOACK
}

/// A renegotiation may not bring another certificate than the one that was judged.
private let keepFirstCertificate: @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32 = {
    store, _ in
    let ssl = OpaquePointer(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()))
    guard let leaf = X509_STORE_CTX_get0_cert(store), TLSSession.of(ssl)?.admits(leaf: leaf) == true else {
        X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED)
        return 0
    }
    return 1
}

private let askInHelloOnly: SSL_custom_ext_add_cb_ex = { _, _, message, _, count, _, _, _, _ in
    count?.pointee = 0
    return message == SSL_EXT_CLIENT_HELLO ? 1 : 0
}

private let keepTimestamps: SSL_custom_ext_parse_cb_ex = { ssl, _, _, bytes, count, _, position, _, _ in
    if position == 0, count > 0 {
        TLSSession.of(ssl)?.timestamps = Array(UnsafeBufferPointer(start: bytes, count: count))
    }
    return 1
}

/// Lets a later connection skip the certificates. Kept encoded, so that it belongs to no session.
package struct SessionTicket: Sendable {
    let encoded: [UInt8]

    init?(copying session: OpaquePointer) {
        guard SSL_SESSION_is_resumable(session) == 1 else { return nil }
        encoded = encodeDER { i2d_SSL_SESSION(session, $0) }
    }
}
