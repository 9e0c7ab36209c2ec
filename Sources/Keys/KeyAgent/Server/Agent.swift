import CLinux
import Glibc
import Keychain
import Support

/// Holds the unlocked keychain, and answers the proxy and the commands.
package final class Agent: Sendable {
    /// What the agent still opens once it has started.
    package struct Needs: Sendable {
        /// To read, write, make, rename and remove files in.
        package let keychainFolder: FilePath
        /// Already listening. It is removed at `stop`, if that is allowed.
        package let socket: FilePath
        /// Whether a PKCS#11 driver is in use. It may open files and devices of its own at any time.
        package let usesTokens: Bool
    }

    private struct State {
        var rules: AgentRules
        var connections: [uid_t: Int] = [:]
        var listener: (socket: Descriptor, inode: ino_t?)?

        mutating func reserveConnection(for user: uid_t) -> Bool {
            guard connections[user, default: 0] < Agent.connectionsPerUser else { return false }
            connections[user, default: 0] += 1
            return true
        }
    }

    private static let connectionsPerUser = 64

    private let keychain: Keychain
    private let keychainFolder: FilePath
    private let socket: FilePath
    private let log: KeyUseLog
    private let beforeUnlock: @Sendable () throws(Problem) -> Void
    private let state: Guarded<State>
    private let lanes = KeyedWorkQueue<SignerName>(width: 4, depth: 512, breadth: 256)
    private let loginLanes = KeyedWorkQueue<String>(width: 1, depth: 64, breadth: 256)

    /// Commands reach it at `socket`. `beforeUnlock` can refuse a later `unlock`.
    package init(
        _ keychain: Keychain, in state: FilePath, socket: FilePath, rules: AgentRules, log: KeyUseLog? = nil,
        beforeUnlock: @escaping @Sendable () throws(Problem) -> Void = {}
    ) {
        self.keychain = keychain
        self.socket = socket
        self.beforeUnlock = beforeUnlock
        self.state = Guarded(State(rules: rules))
        keychainFolder = SQLiteStore.folder(in: state)
        self.log = log ?? KeyUseLog(in: state)
    }

    /// In the keychain's folder, which only its owner can enter.
    package static func defaultSocket(in state: FilePath) -> FilePath {
        SQLiteStore.folder(in: state).resolving("agent.sock")
    }

    /// Listens for commands and returns. `confine` runs after the last file outside `Needs` has been
    /// opened, and before the agent's first thread starts.
    package func start(confine: (Needs) throws(Problem) -> Void) throws(Problem) {
        let listener: Descriptor
        do {
            listener = try .listening(at: socket, permissions: state.withLock { $0.rules.socketPermissions })
        } catch {
            throw Problem(
                "the key agent cannot listen at \(socket): \(error)",
                hint: "its folder must exist, and be this user's")
        }
        state.withLock { $0.listener = (listener, socketInode) }
        let usesTokens = try asProblem { try keychain.loadTokenDrivers() }
        try confine(Needs(keychainFolder: keychainFolder, socket: socket, usesTokens: usesTokens))
        try startBackgroundThread(named: "agent") { self.acceptCommands(on: listener) }
        try startBackgroundThread(named: "agent-tokens") { self.watchTokens() }
    }

    /// Takes over a connected socket, and answers the proxy on it until it closes. Returns at once.
    package func serveProxy(on socket: Descriptor, whenClosed: @escaping @Sendable () -> Void = {})
        throws(Problem)
    {
        let channel = AgentConnection(owning: socket, timeout: .seconds(10))
        try startBackgroundThread(named: "agent-proxy") {
            self.serve(channel) {
                Session(self.keychain, role: self.proxyRole, caller: "proxy", log: self.log)
            }
            whenClosed()
        }
    }

    /// Takes effect from the next request, on every connection.
    package func apply(_ rules: AgentRules) {
        state.withLock { state in
            state.rules = rules
            if isOwn(state.listener?.inode) { chmod(socket.text, rules.socketPermissions) }
        }
    }

    /// Stops taking commands, and removes the socket unless a successor has replaced it.
    package func stop() {
        state.withLock { state in
            if isOwn(state.listener?.inode) { unlink(socket.text) }
            if let listener = state.listener?.socket { shutdown(listener.number, Int32(SHUT_RDWR)) }
            state.listener = nil
        }
        log.close()
    }

    private var proxyRole: Session.Role {
        .proxy { self.state.withLock { $0.rules } }
    }

    private func acceptCommands(on listener: Descriptor) {
        defer { close(listener.number) }
        while let rules = state.withLock({ $0.listener == nil ? nil : $0.rules }) {
            Watchdog.shared.watch("reading the keychain") {
                if let idle = rules.idleLock { keychain.lock(ifIdleFor: idle) }
                keychain.dropLapsedSigners()
            }
            var ready = pollfd(fd: listener.number, events: Int16(POLLIN), revents: 0)
            guard poll(&ready, 1, 500) == 1 else { continue }
            let socket = linux_accept(listener.number, nil, nil)
            // With no descriptor to spare, the listener would stay ready and this would spin.
            if socket >= 0 { admit(Descriptor(socket)) } else { usleep(50_000) }
        }
    }

    private func watchTokens() {
        while state.withLock({ $0.listener != nil }) {
            keychain.checkTokens()
            sleep(1)
        }
    }

    private func admit(_ socket: Descriptor) {
        let (user, channel) = (
            socket.peerUser ?? .max, AgentConnection(owning: socket, timeout: .seconds(10))
        )
        let release: @Sendable () -> Void = { self.state.withLock { $0.connections[user, default: 1] -= 1 } }
        do throws(KeychainError) {
            _ = try session(for: user)
            guard state.withLock({ $0.reserveConnection(for: user) }) else {
                throw KeychainError(.notAvailable, "this user has too many connections to the key agent")
            }
            let started: Void? = try? startBackgroundThread(named: "agent-command") {
                self.serve(channel) { () throws(KeychainError) in try self.session(for: user) }
                release()
            }
            if started == nil { release() }
        } catch {
            channel.send(.failure, number: 0, body: error.packed)
        }
    }

    private func session(for user: uid_t) throws(KeychainError) -> Session {
        guard let access = state.withLock({ $0.rules.access(of: user, owner: geteuid()) }) else {
            throw KeychainError(
                .missingEntitlement, "user \(user) is in none of the key agent's access groups",
                hint: "add the user to keychain.access_groups")
        }
        return Session(
            keychain, role: access == .groups([Access.gatewayGroup]) ? proxyRole : .user(access),
            caller: "uid \(user)", log: log)
    }

    /// The caller's rights are looked up for each request, so a reload reaches connections that are open.
    private func serve(_ channel: AgentConnection, as caller: () throws(KeychainError) -> Session) {
        defer { channel.hangUp() }
        var isNarrowed = false
        do throws(KeychainError) {
            while let frame = try channel.receive(
                limit: isNarrowed ? FrameHeader.proxyLimit : try caller().role.requestLimit)
            {
                guard frame.header.kind == .request, let request = try? Request(unpacking: frame.body) else {
                    throw KeychainError(
                        .badRequest, "the key agent does not understand the request",
                        hint: "restart it from this pingate")
                }
                var session = try caller()
                if case .becomeProxy = request { isNarrowed = true }
                if isNarrowed { session = try session.narrowed(to: proxyRole) }
                dispatch(request, number: frame.header.number, in: session, on: channel)
            }
        } catch {
            channel.send(.failure, number: 0, body: error.packed)
        }
    }

    private func dispatch(
        _ request: Request, number: UInt32, in session: Session, on channel: AgentConnection
    ) {
        let answer: @Sendable () -> Void = {
            do throws(KeychainError) {
                channel.send(.answer, number: number, body: try session.answer(request))
            } catch {
                channel.send(.failure, number: number, body: error.packed)
            }
        }
        switch request {
        case .becomeProxy: channel.send(.answer, number: number, body: Secret([]))
        case .reconfigure(let rules) where session.isOwner:
            apply(rules)
            channel.send(.answer, number: number, body: Secret([]))
        case .unlock where session.isOwner:
            do { try beforeUnlock() } catch {
                channel.send(.failure, number: number, body: KeychainError(.locked, error).packed)
                return
            }
            answer()
        case .certificates(let name), .sign(let name, _, _, _):
            // A user who is slow to take answers would tie up a lane that the proxy needs.
            guard case .proxy = session.role else { return answer() }
            guard !lanes.submit(to: name, answer) else { return }
            let busy = KeychainError(.notAvailable, "\(name) has too many signatures waiting")
            channel.send(.failure, number: number, body: busy.packed)
        case .replaceLogin(let name, _, _):
            // A disk or a database that hangs must hold up no signature.
            guard !loginLanes.submit(to: name, answer) else { return }
            let busy = KeychainError(.notAvailable, "the login has too many changes waiting to be stored")
            channel.send(.failure, number: number, body: busy.packed)
        default: answer()
        }
    }

    private func isOwn(_ inode: ino_t?) -> Bool { inode != nil && inode == socketInode }

    private var socketInode: ino_t? {
        var status = stat()
        return lstat(socket.text, &status) == 0 ? status.st_ino : nil
    }
}
