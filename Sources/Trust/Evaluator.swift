import Addresses
import COpenSSL
import PKI
import Support

/// Evidence that a chain met a rule's requirements. Only the evaluator can make one.
package struct TrustProof: Sendable {
    package let host: HostName
    /// From the leaf to the anchor.
    package let path: [Certificate]
    /// The valid paths found, `path` first.
    package let paths: [[Certificate]]
    /// What is wrong but does not block.
    package let reports: [Finding]
    package let matchedPins: [Pin]
    /// The earliest moment at which the same evidence could get another verdict.
    package let holdsUntil: Timestamp
}

/// Judges what an origin presented. It opens no socket, reads no clock, and is safe on any thread.
package func evaluate(
    _ evidence: Evidence, for host: HostName, against requirements: TrustRequirements, at time: Timestamp
) -> Verdict {
    guard let leaf = evidence.chain.first else {
        return .refused(
            Distrust(
                finding: Finding(
                    kind: .invalidChain, detail: "no certificate was sent", fix: "check the port")))
    }
    let (context, trusted, untrusted) = (X509_STORE_CTX_new(), OPENSSL_sk_new_null(), OPENSSL_sk_new_null())
    defer {
        X509_STORE_CTX_free(context)
        OPENSSL_sk_free(trusted)
        OPENSSL_sk_free(untrusted)
        ERR_clear_error()
    }
    for each in requirements.anchors.flatMap(\.certificates) {
        OPENSSL_sk_push(trusted, UnsafeRawPointer(each.pointer))
    }
    for each in evidence.chain + requirements.intermediates.flatMap(\.certificates) {
        OPENSSL_sk_push(untrusted, UnsafeRawPointer(each.pointer))
    }
    X509_STORE_CTX_init(context, nil, leaf.pointer, untrusted)
    X509_STORE_CTX_set0_trusted_stack(context, trusted)
    X509_STORE_CTX_set_purpose(context, X509_PURPOSE_SSL_SERVER)
    let parameters = X509_STORE_CTX_get0_param(context)
    X509_VERIFY_PARAM_set_flags(parameters, UInt(X509_V_FLAG_PARTIAL_CHAIN))
    X509_VERIFY_PARAM_set_time(parameters, time.seconds)
    X509_VERIFY_PARAM_set_auth_level(parameters, requirements.allowsWeakCertificates ? 0 : 2)
    X509_VERIFY_PARAM_set_hostflags(parameters, UInt32(X509_CHECK_FLAG_NEVER_CHECK_SUBJECT))
    if host.address == nil {
        X509_VERIFY_PARAM_set1_host(parameters, host.text, 0)
    } else {
        X509_VERIFY_PARAM_set1_ip_asc(parameters, host.text)
    }
    guard X509_verify_cert(context) == 1 else {
        let code = X509_STORE_CTX_get_error(context)
        let kind: ViolationKind =
            switch code {
            case X509_V_ERR_CERT_HAS_EXPIRED: .expired
            case X509_V_ERR_CERT_NOT_YET_VALID: .notYetValid
            case X509_V_ERR_HOSTNAME_MISMATCH, X509_V_ERR_IP_ADDRESS_MISMATCH: .hostnameMismatch
            case X509_V_ERR_EE_KEY_TOO_SMALL...X509_V_ERR_CA_MD_TOO_WEAK: .weakCrypto
            case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT...X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
                .untrustedRoot
            default: .invalidChain
            }
        let finding = Finding(
            kind: kind, detail: String(cString: X509_verify_cert_error_string(Int(code))),
            fix: "tell the origin's operator")
        return .refused(Distrust(finding: finding, path: evidence.chain))
    }
    let path = stackElements(X509_STORE_CTX_get0_chain(context)).map {
        Certificate(retaining: OpaquePointer($0))
    }
    let pins = requirements.pins ?? PinSet()
    let matched = pins.matches(on: path)
    var reports: [Finding] = []
    var ends = path.map(\.notAfter)
    if let day = pins.expires, day.start <= time {
        reports = [Finding(kind: .pinsExpired, detail: "the pins expired on \(day)", fix: "renew the pins")]
    } else if matched == nil {
        reports = [
            Finding(
                kind: .pinMismatch, detail: "no key on the path is pinned", fix: "check the pins",
                expectedPins: pins.all, seenPins: path.map(\.pin))
        ]
        if pins.enforce { return .refused(Distrust(finding: reports[0], path: path)) }
    } else if let day = pins.expires {
        ends.append(day.start)
    }
    return .trusted(
        TrustProof(
            host: host, path: path, paths: [path], reports: reports, matchedPins: matched ?? [],
            holdsUntil: ends.min() ?? time))
}
