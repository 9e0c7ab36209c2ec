import COpenSSL
import PKI

/// Holds a path to its anchor's policy constraints, as RFC 5937 describes.
///
/// OpenSSL ignores the policy extensions of a path's last certificate. So its policy check is run again, with the
/// anchor standing as an intermediate below itself.
enum AnchorPolicies {
    /// The extension `certificatePolicies` with `anyPolicy` alone, in the syntax of OpenSSL's configuration.
    private static let anyPolicy = "DER:30:08:30:06:06:04:55:1D:20:00"

    static func fault(in path: [Certificate]) -> Finding? {
        guard path.count > 1, let anchor = path.last,
            [NID_policy_constraints, NID_inhibit_any_policy].contains(where: anchor.extensions.contains)
        else { return nil }
        if let standIn = withPolicies(anchor), hasValidPolicy(Array(path.dropLast()) + [standIn, anchor]) {
            return nil
        }
        return Finding(
            kind: .invalidChain,
            detail: "the certificate \(path[0].label) has no certificate policy that the policy constraints "
                + "of the anchor \(anchor.label) accept",
            fix: ProfileRule.reissue, certificate: path[0])
    }

    /// An anchor that lists no policy accepts any, but an intermediate has to say so.
    private static func withPolicies(_ anchor: Certificate) -> Certificate? {
        if anchor.extensions.contains(NID_certificate_policies) { return anchor }
        guard let copy = X509_dup(anchor.pointer) else { return nil }
        defer { X509_free(copy) }
        guard let policies = X509V3_EXT_nconf_nid(nil, nil, NID_certificate_policies, anyPolicy) else {
            return nil
        }
        defer { X509_EXTENSION_free(policies) }
        return X509_add_ext(copy, policies, -1) == 1 ? Certificate(retaining: copy) : nil
    }

    private static func hasValidPolicy(_ path: [Certificate]) -> Bool {
        let acceptable = OPENSSL_sk_new_null()
        defer { OPENSSL_sk_free(acceptable) }
        OPENSSL_sk_push(acceptable, UnsafeRawPointer(OBJ_nid2obj(NID_any_policy)))
        return withStack(of: path) { stack in
            var tree: OpaquePointer?
            defer { X509_policy_tree_free(tree) }
            var isExplicit: Int32 = 0
            return X509_policy_check(&tree, &isExplicit, stack, acceptable, 0) == X509_PCY_TREE_VALID
        }
    }
}
