import COpenSSL
import PKI
import Support

/// A successful OCSP response (RFC 6960). Holding one says nothing about who signed it.
final class OCSPResponse {
    /// What the response says about one certificate.
    private struct Answer {
        /// One of `V_OCSP_CERTSTATUS_GOOD`, `_REVOKED` and `_UNKNOWN`.
        let state: Int32
        let reason: Int32
        let revoked: Timestamp?
        let period: StatusPeriod

        /// Reads an `OCSP_SINGLERESP`.
        init(_ single: OpaquePointer) {
            var reason = Revocation.noReason
            var revoked: UnsafeMutablePointer<ASN1_TIME>?
            var thisUpdate: UnsafeMutablePointer<ASN1_TIME>?
            var nextUpdate: UnsafeMutablePointer<ASN1_TIME>?
            state = OCSP_single_get0_status(single, &reason, &revoked, &thisUpdate, &nextUpdate)
            self.reason = reason
            self.revoked = Timestamp(asn1: revoked)
            period = StatusPeriod(thisUpdate: thisUpdate, nextUpdate: nextUpdate)
        }
    }

    private let basic: OpaquePointer

    /// Fails with what is wrong, as the rest of a sentence about the response.
    init(der: [UInt8]) throws(Problem) {
        let response = decodeDER(der, freeing: OCSP_RESPONSE_free) { d2i_OCSP_RESPONSE(nil, $0, $1) }
        defer { OCSP_RESPONSE_free(response) }
        guard let response else { throw Problem("is not an OCSP response") }
        let status = OCSP_response_status(response)
        guard status == OCSP_RESPONSE_STATUS_SUCCESSFUL else {
            throw Problem("is the error \(String(cString: OCSP_response_status_str(Int(status))).quoted)")
        }
        guard let basic = OCSP_response_get1_basic(response) else { throw Problem("is malformed") }
        self.basic = basic
    }

    deinit { OCSP_BASICRESP_free(basic) }

    /// A request in DER. It has no nonce, so that the answer can be shared, and uses SHA-1, the one hash that
    /// every responder knows.
    static func request(about certificate: Certificate, issuer: Certificate) -> [UInt8] {
        let request = OCSP_REQUEST_new()
        defer { OCSP_REQUEST_free(request) }
        guard request != nil,
            let identifier = OCSP_cert_to_id(EVP_sha1(), certificate.pointer, issuer.pointer)
        else { return [] }
        if OCSP_request_add0_id(request, identifier) == nil { OCSP_CERTID_free(identifier) }
        return encodeDER { i2d_OCSP_REQUEST(request, $0) }
    }

    /// `source` names this response in messages.
    func status(
        of certificate: Certificate, issuer: Certificate, floor: CryptoFloor, at time: Timestamp,
        source: String
    ) -> RevocationStatus {
        let statuses = answers(about: certificate, issuer: issuer).map {
            Self.status(in: $0, at: time, source: source)
        }
        guard let status = statuses.combined else {
            return .unknown("\(source) is about another certificate")
        }
        guard isSigned(by: issuer) || isSignedByDelegate(of: issuer, floor: floor, at: time) else {
            return .unknown("\(source) is not signed by the issuer or by a responder that it authorised")
        }
        guard case .good = status else { return status }
        if OCSP_BASICRESP_get_ext_by_critical(basic, 1, -1) >= 0 {
            return .unknown("\(source) has a critical extension that is not understood")
        }
        let algorithm = OBJ_obj2nid(OCSP_resp_get0_tbs_sigalg(basic)?.pointee.algorithm)
        return floor.admits(signatureAlgorithm: algorithm)
            ? status : .unknown("\(source) has a weak signature")
    }

    /// When the first of its answers goes stale; nil if one is stale already or says nothing.
    func freshUntil(now: Timestamp) -> Timestamp? {
        let read = answers.map(Answer.init)
        let isUseful = read.allSatisfy {
            $0.state != V_OCSP_CERTSTATUS_UNKNOWN && $0.period.fault(at: now) == nil
        }
        return isUseful ? read.map(\.period.end).min() : nil
    }

    /// The contents of the extensions that carry signed certificate timestamps.
    func timestampExtensions(about certificate: Certificate, issuer: Certificate) -> [[UInt8]] {
        answers(about: certificate, issuer: issuer).compactMap { answer in
            let index = OCSP_SINGLERESP_get_ext_by_NID(answer, NID_ct_cert_scts, -1)
            return OCSP_SINGLERESP_get_ext(answer, index).map { [UInt8](asn1: X509_EXTENSION_get_data($0)) }
        }
    }

    private var answers: [OpaquePointer] {
        (0..<max(0, OCSP_resp_count(basic))).compactMap { OCSP_resp_get0(basic, $0) }
    }

    /// An answer may identify the certificate by any hash.
    private func answers(about certificate: Certificate, issuer: Certificate) -> [OpaquePointer] {
        answers.filter { answer in
            let given = OCSP_SINGLERESP_get0_id(answer)
            var algorithm: OpaquePointer?
            guard OCSP_id_get0_info(nil, &algorithm, nil, nil, given) == 1,
                let digest = OBJ_nid2sn(OBJ_obj2nid(algorithm)).flatMap(EVP_get_digestbyname),
                let wanted = OCSP_cert_to_id(digest, certificate.pointer, issuer.pointer)
            else { return false }
            defer { OCSP_CERTID_free(wanted) }
            return OCSP_id_cmp(wanted, given) == 0
        }
    }

    private static func status(in single: OpaquePointer, at time: Timestamp, source: String)
        -> RevocationStatus
    {
        let answer = Answer(single)
        let fault = answer.period.fault(at: time)
        if answer.state == V_OCSP_CERTSTATUS_REVOKED {
            let revocation = Revocation(time: answer.revoked, reason: answer.reason, source: source)
            let hasHappened = (answer.revoked ?? time) <= time
            // Any revocation but a hold is permanent, so a stale response proves it as well as a fresh one.
            if fault == nil || (hasHappened && !revocation.isHold) { return .revoked(revocation) }
        }
        if let fault { return .unknown("\(source) \(fault)") }
        let hasCriticalExtension = OCSP_SINGLERESP_get_ext_by_critical(single, 1, -1) >= 0
        guard answer.state == V_OCSP_CERTSTATUS_GOOD, !hasCriticalExtension else {
            return .unknown("\(source) does not know the certificate")
        }
        return .good(until: answer.period.end)
    }

    private func isSigned(by signer: Certificate) -> Bool {
        withStack(of: [signer]) {
            OCSP_basic_verify(basic, $0, nil, UInt(OCSP_NOINTERN | OCSP_NOVERIFY)) == 1
        }
    }

    /// RFC 6960, 4.2.2.2: a delegate must be issued by the CA that it answers for, and for OCSP signing.
    private func isSignedByDelegate(of issuer: Certificate, floor: CryptoFloor, at time: Timestamp) -> Bool {
        let enclosed = stackElements(OCSP_resp_get0_certs(basic)).prefix(4)
        return enclosed.map { Certificate(retaining: OpaquePointer($0)) }.contains { delegate in
            guard delegate.has(flag: EXFLAG_XKUSAGE),
                !delegate.has(flag: EXFLAG_INVALID | EXFLAG_CRITICAL),
                X509_get_extended_key_usage(delegate.pointer) & UInt32(XKU_OCSP_SIGN) != 0,
                X509_NAME_cmp(delegate.issuerName, issuer.subjectName) == 0,
                delegate.isCurrent(at: time),
                floor.keyFault(of: delegate) == nil,
                floor.signatureFault(of: delegate) == nil
            else { return false }
            return delegate.isSigned(by: issuer) && isSigned(by: delegate)
        }
    }
}
