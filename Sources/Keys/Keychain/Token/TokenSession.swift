import CP11Kit
import Support

/// A logged-in session. PKCS#11 has one login for each token in a process, so a token's users take turns.
struct TokenSession {
    private struct TokenLogin {
        let handle: CK_SESSION_HANDLE
        let pin: Secret
        /// The driver's connection, on which alone the handle is valid.
        let connection: Int
    }

    /// A token's login, if it has one. Whoever holds the lock has the token to itself.
    private final class TokenLock: Sendable {
        let login = Guarded<TokenLogin?>(nil)
    }

    private struct Place: Hashable {
        let module: ObjectIdentifier
        let slot: CK_SLOT_ID
    }

    private static let locks = Guarded<[Place: TokenLock]>([:])

    let slot: TokenSlot
    let handle: CK_SESSION_HANDLE
    private let pin: Secret

    var functions: CK_FUNCTION_LIST { slot.module.functions }

    /// Logs in and runs `body`. With `stayingLoggedIn`, the login is kept for the next use of the same PIN.
    static func run<Value: Sendable>(
        in slot: TokenSlot, pin: Secret, stayingLoggedIn: Bool,
        _ body: (TokenSession) throws(KeychainError) -> Value
    ) throws(KeychainError) -> Value {
        let place = Place(module: ObjectIdentifier(slot.module), slot: slot.number)
        let tokenLock = locks.withLock { locks in
            let tokenLock = locks[place] ?? TokenLock()
            locks[place] = tokenLock
            return tokenLock
        }
        do {
            return try slot.module.use(slot) { () throws(KeychainError) in
                try tokenLock.login.withLock { login throws(KeychainError) in
                    if login?.connection != slot.connection { login = nil }
                    defer { if !stayingLoggedIn { close(&login, in: slot) } }
                    // A token that has been reset has forgotten the session, so a failure gets one fresh start.
                    if let open = login, open.pin == pin,
                        let value = try? body(TokenSession(slot: slot, handle: open.handle, pin: pin))
                    {
                        return value
                    }
                    close(&login, in: slot)
                    let session = try logIn(to: slot, pin: pin)
                    login = TokenLogin(handle: session.handle, pin: pin, connection: slot.connection)
                    return try body(session)
                }
            }
        } catch {
            // Some drivers go on listing a token that they can no longer reach.
            slot.module.reconnectIfTokensAreLost()
            throw error
        }
    }

    private static func close(_ login: inout TokenLogin?, in slot: TokenSlot) {
        guard let handle = login?.handle else { return }
        login = nil
        _ = slot.module.functions.C_Logout?(handle)
        _ = slot.module.functions.C_CloseSession?(handle)
    }

    private static func logIn(to slot: TokenSlot, pin: Secret) throws(KeychainError) -> TokenSession {
        try RefusedPINs.check(pin, for: slot)
        let functions = slot.module.functions
        var handle: CK_SESSION_HANDLE = 0
        var opened = functions.C_OpenSession?(
            slot.number, CKF_SERIAL_SESSION | CKF_RW_SESSION, nil, nil, &handle)
        if opened == CKR_TOKEN_WRITE_PROTECTED {
            opened = functions.C_OpenSession?(slot.number, CKF_SERIAL_SESSION, nil, nil, &handle)
        }
        if opened != CKR_OK { slot.module.noteLostTokens() }
        try check(opened, "open a session")
        let session = TokenSession(slot: slot, handle: handle, pin: pin)
        do { try session.presentPIN(as: CKU_USER) } catch {
            _ = functions.C_CloseSession?(handle)
            throw error
        }
        return session
    }

    /// Logs in as the user, or with `CKU_CONTEXT_SPECIFIC` for the one operation that has just begun.
    func presentPIN(as user: CK_USER_TYPE) throws(KeychainError) {
        let status = pin.withBytes {
            functions.C_Login?(handle, user, UnsafeMutablePointer(mutating: pin.start), CK_ULONG($0.count))
        }
        if [CKR_PIN_INCORRECT, CKR_PIN_INVALID, CKR_PIN_LEN_RANGE].contains(status) {
            RefusedPINs.add(pin, for: slot)
            throw KeychainError(
                .authenticationFailed, "the token's PIN is wrong",
                hint: "take care: a token locks after a few wrong tries")
        }
        if [CKR_DEVICE_ERROR, CKR_DEVICE_REMOVED].contains(status) { slot.module.noteLostTokens() }
        try Self.check(status, "log in")
    }

    static func check(_ status: CK_RV?, _ action: String) throws(KeychainError) {
        guard status != CKR_OK else { return }
        let reason = p11_kit_strerror(status ?? CKR_FUNCTION_NOT_SUPPORTED).map { String(cString: $0) } ?? ""
        throw KeychainError(.notAvailable, "the token could not \(action): \(reason.lowercased())")
    }

    func supports(_ mechanism: CK_MECHANISM_TYPE) -> Bool {
        var mechanisms = [CK_MECHANISM_TYPE](repeating: 0, count: 4096)
        var count = CK_ULONG(4096)
        return functions.C_GetMechanismList?(slot.number, &mechanisms, &count) == CKR_OK
            && mechanisms.prefix(Int(clamping: count)).contains(mechanism)
    }

    /// Nil if there is no such object. More than one is an error.
    func find(_ objectClass: CK_OBJECT_CLASS, _ template: TokenTemplate) throws(KeychainError)
        -> CK_OBJECT_HANDLE?
    {
        let started = template.with(CKA_CLASS, number: objectClass).withAttributes {
            functions.C_FindObjectsInit?(handle, $0, $1)
        }
        try Self.check(started, "search")
        defer { _ = functions.C_FindObjectsFinal?(handle) }
        var objects = [CK_OBJECT_HANDLE](repeating: 0, count: 2)
        var count = CK_ULONG(0)
        try Self.check(functions.C_FindObjects?(handle, &objects, 2, &count), "search")
        guard count <= 1 else {
            throw KeychainError(
                .parameter, "several keys in the token match", hint: "add object= or id= to the URI")
        }
        return count == 1 ? objects[0] : nil
    }

    func require(_ objectClass: CK_OBJECT_CLASS, _ template: TokenTemplate) throws(KeychainError)
        -> CK_OBJECT_HANDLE
    {
        if let object = try find(objectClass, template) { return object }
        throw KeychainError(
            .notAvailable,
            "the token has no such \(objectClass == CKO_PRIVATE_KEY ? "private" : "public") key",
            hint: "check that this is the right token, and the URI's object= and id=")
    }

    func attribute(_ type: CK_ATTRIBUTE_TYPE, of object: CK_OBJECT_HANDLE) throws(KeychainError) -> [UInt8] {
        var bytes = [UInt8](repeating: 0, count: 4096)
        let (status, count) = bytes.withUnsafeMutableBytes { buffer in
            var attribute = CK_ATTRIBUTE(
                type: type, pValue: buffer.baseAddress, ulValueLen: CK_ULONG(buffer.count))
            return (functions.C_GetAttributeValue?(handle, object, &attribute, 1), attribute.ulValueLen)
        }
        try Self.check(status, "describe a key")
        return Array(bytes.prefix(Int(clamping: count)))
    }
}
