import COpenSSL
import PKI

/// OpenSSL's checks of one given path: CA flags, key usage, path length, critical extensions, name
/// constraints and certificate policies.
enum OpenSSLValidation {
    static func fault(in path: [Certificate], purpose: Purpose) -> Finding? {
        withStack(of: path.suffix(1)) { anchor in
            withStack(of: path.dropFirst().dropLast()) { intermediates in
                let context = X509_STORE_CTX_new()
                defer { X509_STORE_CTX_free(context) }
                guard context != nil, X509_STORE_CTX_init(context, nil, path[0].pointer, intermediates) == 1,
                    configure(context, purpose: purpose)
                else { return finding(X509_V_ERR_UNSPECIFIED, at: 0, in: path) }
                X509_STORE_CTX_set0_trusted_stack(context, anchor)
                guard X509_verify_cert(context) == 1 else {
                    let depth = Int(X509_STORE_CTX_get_error_depth(context))
                    return finding(X509_STORE_CTX_get_error(context), at: depth, in: path)
                }
                // OpenSSL builds a path of its own, so its result counts only if that is the given path.
                let built = stackElements(X509_STORE_CTX_get0_chain(context)).map(OpaquePointer.init)
                let isSame = built.elementsEqual(path) { X509_cmp($0, $1.pointer) == 0 }
                return isSame ? nil : finding(X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT, at: 0, in: path)
            }
        }
    }

    private static func configure(_ context: OpaquePointer?, purpose: Purpose) -> Bool {
        // Replace OpenSSL's check of signatures and dates, which `PathSearch` and `PathValidator` have made.
        X509_STORE_CTX_set_verify(context) { _ in 1 }
        let parameters = X509_STORE_CTX_get0_param(context)
        // Without this, a common name would be held to DNS name constraints.
        X509_VERIFY_PARAM_set_hostflags(parameters, UInt32(X509_CHECK_FLAG_NEVER_CHECK_SUBJECT))
        let flags = X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_POLICY_CHECK | X509_V_FLAG_NO_CHECK_TIME
        return X509_VERIFY_PARAM_set_flags(parameters, UInt(flags)) == 1
            && X509_VERIFY_PARAM_add0_policy(parameters, OBJ_nid2obj(NID_any_policy)) == 1
            && (purpose == .basic || X509_STORE_CTX_set_purpose(context, X509_PURPOSE_SSL_SERVER) == 1)
    }

    private static func finding(_ code: Int32, at depth: Int, in path: [Certificate]) -> Finding {
        let member = PathMember(path: path, position: path.indices.contains(depth) ? depth : 0)
        return Finding(
            kind: .invalidChain, detail: "\(member.title) \(explanation(of: code))",
            fix: ProfileRule.reissue, certificate: member.certificate)
    }

    private static func explanation(of code: Int32) -> String {
        switch code {
        case X509_V_ERR_INVALID_CA: "is not allowed to sign certificates"
        case X509_V_ERR_INVALID_PURPOSE: "has a key usage or extended key usage that rules out TLS servers"
        case X509_V_ERR_PATH_LENGTH_EXCEEDED: "has more CAs below it than its path length allows"
        case X509_V_ERR_UNHANDLED_CRITICAL_EXTENSION: "has a critical extension that is not understood"
        case X509_V_ERR_PERMITTED_VIOLATION: "has a name outside those that a CA above it may certify"
        case X509_V_ERR_EXCLUDED_VIOLATION: "has a name that a CA above it is forbidden to certify"
        case X509_V_ERR_NO_EXPLICIT_POLICY: "has no certificate policy that the CAs above it accept"
        case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT, X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
            "has the same name as its issuer, and no authority key identifier to tell them apart"
        case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
            "has an authority key identifier that does not single out its issuer"
        default: "is not valid: \(String(cString: X509_verify_cert_error_string(Int(code))))"
        }
    }
}
