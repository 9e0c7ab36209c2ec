import COpenSSL
import EventLoop
import PKI
import Support

/// The OpenSSL provider behind `DelegatedKey`. It lives in a library context of its own, so that
/// nothing else ever picks it for a key of its own.
enum SignerProvider {
    static let delegateParameter: StaticString = "delegate"
    static let everything =
        OSSL_KEYMGMT_SELECT_PRIVATE_KEY | OSSL_KEYMGMT_SELECT_PUBLIC_KEY
        | OSSL_KEYMGMT_SELECT_DOMAIN_PARAMETERS | OSSL_KEYMGMT_SELECT_OTHER_PARAMETERS

    nonisolated(unsafe) static let library: OpaquePointer? = {
        let start:
            @convention(c) (
                OpaquePointer?, UnsafePointer<OSSL_DISPATCH>?,
                UnsafeMutablePointer<UnsafePointer<OSSL_DISPATCH>?>?, UnsafeMutablePointer<Context>?
            ) -> Int32 = { _, _, functions, _ in
                functions?.pointee = providerFunctions
                return 1
            }
        guard let library = OSSL_LIB_CTX_new(), OSSL_PROVIDER_add_builtin(library, "pingate", start) == 1,
            OSSL_PROVIDER_load(library, "pingate") != nil
        else { return nil }
        return library
    }()

    static func cString(_ literal: StaticString) -> UnsafePointer<CChar> {
        UnsafeRawPointer(literal.utf8Start).assumingMemoryBound(to: CChar.self)
    }
}

private typealias Context = UnsafeMutableRawPointer?
private typealias Parameters = UnsafePointer<OSSL_PARAM>?
private typealias Text = UnsafePointer<CChar>?

/// The provider's object for a key, and for a signature being made with one.
private final class State {
    var delegate: DelegatedKey.Delegate?
    var scheme = SignatureScheme(digest: nil)

    var publicKey: OpaquePointer? { delegate?.signer.publicKey.pointer }

    static func of(_ context: Context) -> State? { owner(State.self, of: context) }
}

/// No other provider has a signature of this name, so OpenSSL has to use the one here.
private let signatureName: StaticString = "PINGATE-SIGNER"

private let make: @convention(c) () -> Context = { Unmanaged.passRetained(State()).toOpaque() }
private let release: @convention(c) (Context) -> Void = {
    $0.map { Unmanaged<State>.fromOpaque($0) }?.release()
}
private let listNothing: @convention(c) () -> Parameters = { noParameters }

// MARK: Keys

private let hasEverything: @convention(c) (Context, Int32) -> Int32 = { key, _ in
    State.of(key)?.delegate == nil ? 0 : 1
}

private let importKey: @convention(c) (Context, Int32, Parameters) -> Int32 = { key, _, parameters in
    let found = OSSL_PARAM_locate_const(parameters, SignerProvider.cString(SignerProvider.delegateParameter))
    guard let delegate = owner(DelegatedKey.Delegate.self, of: found?.pointee.data) else { return 0 }
    State.of(key)?.delegate = delegate
    return 1
}

private let exportKey:
    @convention(c) (Context, Int32, (@convention(c) (Parameters, Context) -> Int32)?, Context) -> Int32 = {
        key, selection, receive, context in
        guard selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY == 0 else { return 0 }
        return EVP_PKEY_export(State.of(key)?.publicKey, selection, receive, context)
    }

private let describeKey: @convention(c) (Context, UnsafeMutablePointer<OSSL_PARAM>?) -> Int32 = {
    EVP_PKEY_get_params(State.of($0)?.publicKey, $1)
}

private let nameOperation: @convention(c) (Int32) -> Text = {
    $0 == OSSL_OP_SIGNATURE ? SignerProvider.cString(signatureName) : nil
}

// MARK: Signatures

private let startSigning: @convention(c) (Context, Text, Context, Parameters) -> Int32 = {
    context, digest, key, _ in
    guard let state = State.of(context) else { return 0 }
    state.delegate = State.of(key)?.delegate
    guard let digest else { return 1 }
    let known = EVP_MD_fetch(nil, digest, nil)
    defer { EVP_MD_free(known) }
    state.scheme.digest = SignatureScheme.Digest.allCases.first { EVP_MD_is_a(known, $0.rawValue) == 1 }
    guard let chosen = state.scheme.digest else { return 0 }
    // OpenSSL starts a signature with each digest in turn, to learn which of them the key allows.
    let required = state.delegate?.signer.publicKey.requiredDigest ?? chosen
    return chosen == required ? 1 : 0
}

private let setPadding: @convention(c) (Context, Parameters) -> Int32 = { context, parameters in
    var padding: Int32 = 0
    if let found = OSSL_PARAM_locate_const(parameters, "pad-mode"), OSSL_PARAM_get_int(found, &padding) == 1 {
        State.of(context)?.scheme.usesPSS = padding == RSA_PKCS1_PSS_PADDING
    }
    return 1
}

private let listPadding: @convention(c) () -> Parameters = { paddingParameters }

private let sign:
    @convention(c) (Context, Context, UnsafeMutablePointer<Int>?, Int, UnsafePointer<UInt8>?, Int) -> Int32 =
        {
            context, space, length, capacity, message, count in
            guard let state = State.of(context) else { return 0 }
            length?.pointee = Int(EVP_PKEY_get_size(state.publicKey))
            guard let space else { return 1 }
            let bytes = Array(UnsafeBufferPointer(start: message, count: count))
            guard let signature = state.delegate?.sign(bytes, using: state.scheme),
                signature.count <= capacity
            else { return 0 }
            space.copyMemory(from: signature, byteCount: signature.count)
            length?.pointee = signature.count
            return 1
        }

// MARK: Tables, which OpenSSL keeps for good and only reads

private func permanent<Entry>(_ entries: [Entry]) -> UnsafePointer<Entry> {
    let copy = UnsafeMutablePointer<Entry>.allocate(capacity: entries.count)
    copy.initialize(from: entries, count: entries.count)
    return UnsafePointer(copy)
}

private func entry<Function>(_ identifier: Int32, _ function: Function) -> OSSL_DISPATCH {
    OSSL_DISPATCH(
        function_id: identifier, function: unsafeBitCast(function, to: (@convention(c) () -> Void).self))
}

private func algorithms(_ names: [StaticString], _ functions: [OSSL_DISPATCH]) -> UnsafePointer<
    OSSL_ALGORITHM
> {
    let table = permanent(functions + [OSSL_DISPATCH()])
    let rows = names.map {
        OSSL_ALGORITHM(
            algorithm_names: SignerProvider.cString($0),
            property_definition: SignerProvider.cString("provider=pingate"),
            implementation: table, algorithm_description: nil)
    }
    return permanent(rows + [OSSL_ALGORITHM()])
}

private nonisolated(unsafe) let noParameters = permanent([OSSL_PARAM_construct_end()])

private nonisolated(unsafe) let paddingParameters = permanent([
    OSSL_PARAM_construct_utf8_string(SignerProvider.cString("pad-mode"), nil, 0),
    OSSL_PARAM_construct_utf8_string(SignerProvider.cString("saltlen"), nil, 0),
    OSSL_PARAM_construct_end(),
])

private nonisolated(unsafe) let keyAlgorithms = algorithms(
    [
        "RSA:rsaEncryption", "RSA-PSS:RSASSA-PSS", "EC:id-ecPublicKey", "ED25519",
        "ML-DSA-44:id-ml-dsa-44", "ML-DSA-65:id-ml-dsa-65", "ML-DSA-87:id-ml-dsa-87",
    ],
    [
        entry(OSSL_FUNC_KEYMGMT_NEW, make), entry(OSSL_FUNC_KEYMGMT_FREE, release),
        entry(OSSL_FUNC_KEYMGMT_HAS, hasEverything),
        entry(OSSL_FUNC_KEYMGMT_QUERY_OPERATION_NAME, nameOperation),
        entry(OSSL_FUNC_KEYMGMT_IMPORT, importKey), entry(OSSL_FUNC_KEYMGMT_IMPORT_TYPES, listNothing),
        entry(OSSL_FUNC_KEYMGMT_EXPORT, exportKey), entry(OSSL_FUNC_KEYMGMT_EXPORT_TYPES, listNothing),
        entry(OSSL_FUNC_KEYMGMT_GET_PARAMS, describeKey),
        entry(OSSL_FUNC_KEYMGMT_GETTABLE_PARAMS, listNothing),
    ])

private nonisolated(unsafe) let signatureAlgorithms = algorithms(
    [signatureName],
    [
        entry(OSSL_FUNC_SIGNATURE_NEWCTX, make), entry(OSSL_FUNC_SIGNATURE_FREECTX, release),
        entry(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_INIT, startSigning),
        entry(OSSL_FUNC_SIGNATURE_DIGEST_SIGN, sign),
        entry(OSSL_FUNC_SIGNATURE_SET_CTX_PARAMS, setPadding),
        entry(OSSL_FUNC_SIGNATURE_SETTABLE_CTX_PARAMS, listPadding),
    ])

private let listAlgorithms:
    @convention(c) (Context, Int32, UnsafeMutablePointer<Int32>?) -> UnsafePointer<OSSL_ALGORITHM>? = {
        _, operation, mustNotCache in
        mustNotCache?.pointee = 0
        switch operation {
        case OSSL_OP_KEYMGMT: return keyAlgorithms
        case OSSL_OP_SIGNATURE: return signatureAlgorithms
        default: return nil
        }
    }

private nonisolated(unsafe) let providerFunctions = permanent([
    entry(OSSL_FUNC_PROVIDER_QUERY_OPERATION, listAlgorithms), OSSL_DISPATCH(),
])
