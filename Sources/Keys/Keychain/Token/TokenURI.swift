import CP11Kit
import Support

/// An RFC 7512 URI, which names a token and perhaps a key in it.
final class TokenURI {
    let text: String
    private let parsed: OpaquePointer

    init(_ text: String) throws(KeychainError) {
        guard let parsed = p11_kit_uri_new() else { throw KeychainError(.notAvailable, "out of memory") }
        self.text = text
        self.parsed = parsed
        // The error does not repeat the text, which may hold a PIN.
        guard p11_kit_uri_parse(text, P11_KIT_URI_FOR_ANY, parsed) == P11_KIT_URI_OK.rawValue,
            p11_kit_uri_any_unrecognized(parsed) == 0, p11_kit_uri_get_pin_value(parsed) == nil
        else {
            throw KeychainError(
                .parameter, "this is not a PKCS#11 URI, or it has a PIN in it",
                hint: "write it like 'pkcs11:token=bank?module-path=/usr/lib/softhsm/libsofthsm2.so'")
        }
    }

    deinit { p11_kit_uri_free(parsed) }

    /// The key's label and identifier, as far as the URI's `object` and `id` give them.
    var keyTemplate: TokenTemplate {
        var template = TokenTemplate()
        for type in [CKA_LABEL, CKA_ID] {
            guard let attribute = p11_kit_uri_get_attribute(parsed, type)?.pointee else { continue }
            template[type] = Array(
                UnsafeRawBufferPointer(start: attribute.pValue, count: Int(attribute.ulValueLen)))
        }
        return template
    }

    /// The slot of the token that the URI names. Throws unless exactly one token matches.
    func slot() throws(KeychainError) -> TokenSlot {
        let modules = try modules()
        var found = (try? slots(in: modules)) ?? []
        if found.isEmpty {
            for module in modules { module.reconnectIfTokensAreLost() }
            found = try slots(in: modules)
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

    private func slots(in modules: [TokenModule]) throws(KeychainError) -> [TokenSlot] {
        let wantedSlot = p11_kit_uri_get_slot_id(parsed)
        var found: [TokenSlot] = []
        for module in modules {
            do {
                found += try module.slots { number, info in
                    p11_kit_uri_match_token_info(parsed, &info) == 1
                        && (wantedSlot == .max || wantedSlot == number)
                }
            } catch {
                // Among the system's modules, one that does not start is probably another device's.
                if modules.count == 1 { throw error }
            }
        }
        return found
    }

    private func modules() throws(KeychainError) -> [TokenModule] {
        if let path = p11_kit_uri_get_module_path(parsed) { return [try .load(String(cString: path))] }
        let name = p11_kit_uri_get_module_name(parsed).map { String(cString: $0) }
        return TokenModule.registered.filter { name == nil || $0.name == name }.map(\.module)
    }
}
