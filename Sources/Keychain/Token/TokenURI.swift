import CP11Kit
import Glibc
import Support

/// An RFC 7512 URI, which names a token and perhaps a key in it.
final class TokenURI {
    let text: String
    private let parsed: OpaquePointer

    init(_ text: String) throws(KeychainError) {
        guard let parsed = p11_kit_uri_new() else { throw KeychainError(.notAvailable, "out of memory") }
        self.text = text
        self.parsed = parsed
        // The text is not repeated: it may hold a PIN.
        guard p11_kit_uri_parse(text, P11_KIT_URI_FOR_ANY, parsed) == P11_KIT_URI_OK.rawValue,
            p11_kit_uri_any_unrecognized(parsed) == 0, p11_kit_uri_get_pin_value(parsed) == nil
        else {
            throw KeychainError(
                .parameter, "this is not a PKCS#11 URI, or it has a PIN in it",
                hint: "write it like 'pkcs11:token=bank?module-path=/usr/lib/softhsm/libsofthsm2.so'")
        }
    }

    deinit { p11_kit_uri_free(parsed) }

    /// The `object` and `id` that it gives.
    var keyTemplate: TokenTemplate {
        var template = TokenTemplate()
        for type in [CKA_LABEL, CKA_ID] {
            guard let attribute = p11_kit_uri_get_attribute(parsed, type)?.pointee else { continue }
            template[type] = Array(
                UnsafeRawBufferPointer(start: attribute.pValue, count: Int(attribute.ulValueLen)))
        }
        return template
    }

    /// The one token that it names.
    func slot() throws(KeychainError) -> TokenSlot {
        let found = try modules().flatMap { $0.slots() }.filter { slot in
            var info = CK_TOKEN_INFO()
            let wantedSlot = p11_kit_uri_get_slot_id(parsed)
            return slot.module.functions.C_GetTokenInfo?(slot.number, &info) == CKR_OK
                && info.flags & CKF_TOKEN_INITIALIZED != 0 && p11_kit_uri_match_token_info(parsed, &info) == 1
                && (wantedSlot == .max || wantedSlot == slot.number)
        }
        guard let slot = found.first, found.count == 1 else {
            throw KeychainError(
                .notAvailable,
                "\(found.isEmpty ? "no token matches" : "several tokens match") \(text.quoted)",
                hint:
                    "check that the token is present, and give its label as token= and its driver as ?module-path="
            )
        }
        return slot
    }

    private func modules() throws(KeychainError) -> [TokenModule] {
        if let path = p11_kit_uri_get_module_path(parsed) { return [try .load(String(cString: path))] }
        let name = p11_kit_uri_get_module_name(parsed).map { String(cString: $0) }
        return TokenModule.registered.filter { name == nil || $0.name == name }.map(\.module)
    }
}

struct TokenSlot: Hashable, Sendable {
    let module: TokenModule
    let number: CK_SLOT_ID
}

/// A token's driver. Once loaded it stays for the life of the process.
struct TokenModule: Hashable, Sendable {
    private nonisolated(unsafe) let list: UnsafeMutablePointer<CK_FUNCTION_LIST>

    var functions: CK_FUNCTION_LIST { list.pointee }

    private static let loaded = Guarded<[String: TokenModule]>([:])

    /// Those that the system's p11-kit configuration lists.
    fileprivate static let registered: [(name: String, module: TokenModule)] = {
        p11_kit_be_quiet()
        guard let all = p11_kit_modules_load(nil, Int32(P11_KIT_MODULE_UNMANAGED)) else { return [] }
        return (0...).lazy.map { all[$0] }.prefix { $0 != nil }.compactMap { $0 }.compactMap { list in
            let name = p11_kit_module_get_name(list)
            defer { free(name) }
            let module = TokenModule(list: list)
            return module.initialize() ? (name.map { String(cString: $0) } ?? "", module) : nil
        }
    }()

    fileprivate static func load(_ path: String) throws(KeychainError) -> TokenModule {
        try loaded.withLock { loaded throws(KeychainError) in
            if let module = loaded[path] { return module }
            p11_kit_be_quiet()
            guard let list = p11_kit_module_load(path, Int32(P11_KIT_MODULE_UNMANAGED)),
                TokenModule(list: list).initialize()
            else {
                let reason = p11_kit_message().map { String(cString: $0) } ?? "it did not start"
                throw KeychainError(
                    .notAvailable, "cannot use the PKCS#11 module \(path.quoted): \(reason)",
                    hint:
                        "check its path and its own configuration; a running gateway may need a restart to load it"
                )
            }
            loaded[path] = TokenModule(list: list)
            return TokenModule(list: list)
        }
    }

    private func initialize() -> Bool {
        var arguments = CK_C_INITIALIZE_ARGS()
        arguments.flags = CKF_OS_LOCKING_OK
        return [CKR_OK, CKR_CRYPTOKI_ALREADY_INITIALIZED].contains(functions.C_Initialize?(&arguments))
    }

    fileprivate func slots() -> [TokenSlot] {
        var count: CK_ULONG = 0
        guard functions.C_GetSlotList?(1, nil, &count) == CKR_OK, count <= 4096 else { return [] }
        var numbers = [CK_SLOT_ID](repeating: 0, count: Int(count))
        guard functions.C_GetSlotList?(1, &numbers, &count) == CKR_OK else { return [] }
        return numbers.prefix(Int(clamping: count)).map { TokenSlot(module: self, number: $0) }
    }
}
