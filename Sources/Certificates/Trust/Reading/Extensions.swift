import COpenSSL
import PKI

/// The extensions of a certificate or a CRL, by OpenSSL's numeric identifier.
struct Extensions {
    private let stack: OpaquePointer?
    /// Keeps the stack alive.
    private let owner: AnyObject?

    init(_ stack: OpaquePointer?, of owner: AnyObject?) {
        self.stack = stack
        self.owner = owner
    }

    func contains(_ identifier: Int32) -> Bool { find(identifier) != nil }
    func isCritical(_ identifier: Int32) -> Bool { find(identifier).map(X509_EXTENSION_get_critical) == 1 }

    /// The DER inside the extension.
    func contents(of identifier: Int32) -> [UInt8]? {
        find(identifier).map { [UInt8](asn1: X509_EXTENSION_get_data($0)) }
    }

    /// The identifiers of the critical extensions, with `NID_undef` for any that OpenSSL does not know.
    var critical: [Int32] {
        stackElements(stack).map(OpaquePointer.init).filter { X509_EXTENSION_get_critical($0) == 1 }
            .map { OBJ_obj2nid(X509_EXTENSION_get_object($0)) }
    }

    /// Lends the decoded extension to `read`. Nil if it is absent, repeated or malformed.
    func decoded<Value>(_ identifier: Int32, _ read: (UnsafeMutableRawPointer) -> Value?) -> Value? {
        guard let value = X509V3_get_d2i(stack, identifier, nil, nil) else { return nil }
        defer { shim_extension_free(identifier, value) }
        return read(value)
    }

    /// For an extension that is a sequence: what `read` makes of each element.
    func elements<Value>(of identifier: Int32, _ read: (UnsafeMutableRawPointer) -> Value?) -> [Value]? {
        decoded(identifier) { stackElements(OpaquePointer($0)).compactMap(read) }
    }

    private func find(_ identifier: Int32) -> OpaquePointer? {
        let index = X509v3_get_ext_by_NID(stack, identifier, -1)
        return index < 0 ? nil : X509v3_get_ext(stack, index)
    }
}
