import CP11Kit
import Glibc
import Support

/// Where a token is, as its driver numbered it on one connection.
struct TokenSlot: Sendable {
    let module: TokenModule
    /// Slot numbers and session handles mean nothing on another of the driver's connections.
    let connection: Int
    let number: CK_SLOT_ID
    /// The token's serial number and label, which stay the same in any slot.
    let token: [UInt8]
}

/// A token's driver. Once loaded it stays for the life of the process, but it is initialized again when it
/// has lost its tokens: a driver that talks to a daemon connects to it only then.
final class TokenModule: Sendable {
    private enum Phase {
        case disconnected
        case connecting(since: ContinuousClock.Instant)
        /// With the number of threads that are in the driver.
        case connected(users: Int)
    }

    private struct State {
        var phase = Phase.disconnected
        /// Counts the attempts to connect, so that a slot from an earlier connection can be recognized.
        var connection = 0
        /// Whether the driver listed no token, or could not open a session, when it was last asked.
        var hasLostTokens = false
        var nextAttempt = ContinuousClock.now
    }

    /// The least time between two attempts to connect, and the longest that other threads wait for one.
    private static let retryInterval = Duration.seconds(1)

    private static let byPath = Guarded<[String: TokenModule]>([:])
    /// One driver can be reached by several paths, and as a registered module.
    private static let byAddress = Guarded<[Int: TokenModule]>([:])

    let name: String
    private nonisolated(unsafe) let list: UnsafeMutablePointer<CK_FUNCTION_LIST>
    private let state = Guarded(State())

    var functions: CK_FUNCTION_LIST { list.pointee }

    private init(_ list: UnsafeMutablePointer<CK_FUNCTION_LIST>, named name: String) {
        self.list = list
        self.name = name
    }

    /// The drivers that the system's p11-kit configuration lists.
    static let registered: [(name: String, module: TokenModule)] = {
        p11_kit_be_quiet()
        guard let all = p11_kit_modules_load(nil, Int32(P11_KIT_MODULE_UNMANAGED)) else { return [] }
        var modules: [(name: String, module: TokenModule)] = []
        // The C array ends with a null pointer.
        while let list = all[modules.count] {
            let copy = p11_kit_module_get_name(list)
            defer { free(copy) }
            let name = copy.map { String(cString: $0) } ?? ""
            modules.append((name, module(for: list, named: name)))
        }
        return modules
    }()

    static func load(_ path: String) throws(KeychainError) -> TokenModule {
        try byPath.withLock { loaded throws(KeychainError) in
            if let module = loaded[path] { return module }
            p11_kit_be_quiet()
            guard let list = p11_kit_module_load(path, Int32(P11_KIT_MODULE_UNMANAGED)) else {
                throw unusable(path, p11_kit_message().map { String(cString: $0) } ?? "it did not load")
            }
            let module = module(for: list, named: path)
            loaded[path] = module
            return module
        }
    }

    private static func module(for list: UnsafeMutablePointer<CK_FUNCTION_LIST>, named name: String)
        -> TokenModule
    {
        let fresh = TokenModule(list, named: name)
        let address = Int(bitPattern: list)
        return byAddress.withLock { known in
            let module = known[address] ?? fresh
            known[address] = module
            return module
        }
    }

    private static func unusable(_ name: String, _ reason: String) -> KeychainError {
        KeychainError(
            .notAvailable, "cannot use the PKCS#11 module \(name.quoted): \(reason)",
            hint:
                "check its path, its own configuration, its daemon if it has one, and keychain.token_paths; "
                + "a running gateway may need a restart to load it")
    }

    /// The slots whose tokens `isWanted` accepts.
    func slots(where isWanted: (CK_SLOT_ID, inout CK_TOKEN_INFO) -> Bool) throws(KeychainError) -> [TokenSlot]
    {
        connect(unlessConnected: true)
        return try use(watchedAs: "the PKCS#11 module \(name.quoted)") { connection in
            var wanted: [TokenSlot] = []
            var hasToken = false
            for number in slotNumbers() {
                var info = CK_TOKEN_INFO()
                guard functions.C_GetTokenInfo?(number, &info) == CKR_OK,
                    info.flags & CKF_TOKEN_INITIALIZED != 0
                else { continue }
                hasToken = true
                guard isWanted(number, &info) else { continue }
                let token =
                    withUnsafeBytes(of: info.serialNumber, Array.init)
                    + withUnsafeBytes(of: info.label, Array.init)
                wanted.append(TokenSlot(module: self, connection: connection, number: number, token: token))
            }
            if !hasToken { noteLostTokens() }
            return wanted
        }
    }

    /// Runs calls to the token in a slot, and keeps the driver from reconnecting under them.
    func use<Value>(_ slot: TokenSlot, _ body: () throws(KeychainError) -> Value) throws(KeychainError)
        -> Value
    {
        try use(watchedAs: "the token in slot \(slot.number) of \(name.quoted)") {
            connection throws(KeychainError) in
            guard connection == slot.connection else { throw Self.unusable(name, "it has just reconnected") }
            return try body()
        }
    }

    func noteLostTokens() { state.withLock { $0.hasLostTokens = true } }

    /// A driver that still has tokens is left alone, since reconnecting would log them out.
    func reconnectIfTokensAreLost() {
        if state.withLock({ $0.hasLostTokens }) { connect(unlessConnected: false) }
    }

    /// Does nothing while the driver is in use, or if the last attempt was a moment ago. The watchdog ignores
    /// this work, since a daemon that does not answer here would not answer a restarted agent either.
    private func connect(unlessConnected: Bool) {
        let earlier = state.withLock { state -> Phase? in
            switch state.phase {
            case .disconnected: break
            case .connected(users: 0) where !unlessConnected: break
            case .connected, .connecting: return nil
            }
            guard state.nextAttempt <= .now else { return nil }
            let earlier = state.phase
            state.phase = .connecting(since: .now)
            return earlier
        }
        guard let earlier else { return }
        if case .connected = earlier { _ = functions.C_Finalize?(nil) }
        var arguments = CK_C_INITIALIZE_ARGS()
        arguments.flags = CKF_OS_LOCKING_OK
        let status = functions.C_Initialize?(&arguments)
        let isConnected = status == CKR_OK || status == CKR_CRYPTOKI_ALREADY_INITIALIZED
        state.withLock { state in
            state.phase = isConnected ? .connected(users: 0) : .disconnected
            state.connection += 1
            state.hasLostTokens = false
            state.nextAttempt = .now + Self.retryInterval
        }
    }

    private func use<Value>(
        watchedAs work: String, _ body: (_ connection: Int) throws(KeychainError) -> Value
    )
        throws(KeychainError) -> Value
    {
        while case .connecting(let since) = state.withLock({ $0.phase }), .now < since + Self.retryInterval {
            usleep(5000)
        }
        let connection = try state.withLock { state throws(KeychainError) in
            switch state.phase {
            case .disconnected: throw Self.unusable(name, "it did not start")
            case .connecting: throw Self.unusable(name, "it is still starting")
            case .connected(let users): state.phase = .connected(users: users + 1)
            }
            return state.connection
        }
        defer {
            state.withLock { state in
                if case .connected(let users) = state.phase { state.phase = .connected(users: users - 1) }
            }
        }
        return try Watchdog.shared.watch(work) { () throws(KeychainError) in try body(connection) }
    }

    private func slotNumbers() -> [CK_SLOT_ID] {
        var count: CK_ULONG = 0
        guard functions.C_GetSlotList?(1, nil, &count) == CKR_OK, (1...4096).contains(count) else {
            return []
        }
        var numbers = [CK_SLOT_ID](repeating: 0, count: Int(count))
        guard functions.C_GetSlotList?(1, &numbers, &count) == CKR_OK else { return [] }
        return Array(numbers.prefix(Int(clamping: count)))
    }
}
