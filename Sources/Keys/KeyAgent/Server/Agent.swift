// KeyAgent keeps private keys out of the proxy. `Agent` holds the unlocked keychain in a process of its own, and
// `AgentClient` sends it each `Request` over a Unix socket. A `Session` answers within one caller's rights. A
// command with no agent to ask uses a `Session` directly: both are a `KeychainService`. `Migration` moves
// secrets out of plain files through either, and `LinkedStore` is the agent's way to a fleet's database.

import CLinux
import Glibc
import Keychain
import Support

/// Holds the unlocked keychain, and answers the proxy and the commands.
package final class Agent: Sendable {
    /// What the agent still opens once it has started.
    package struct Needs: Sendable {
        /// The agent reads, writes, makes, renames and removes files in this folder.
        package let keychainFolder: FilePath
        /// The agent is already listening here. It removes the file at `stop`, if the sandbox allows that.
        package let socket: FilePath
        /// Whether a PKCS#11 driver is in use. It may open files and devices of its own at any time.
        package let usesTokens: Bool
    }

    private struct State {
        var rules: AgentRules
        var upkeep = UpkeepRules()
        var connections: [uid_t: Int] = [:]
        /// Nil before `start` and after `stop`. The inode tells this agent's socket file from a successor's.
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
    private let signingQueue = KeyedWorkQueue<SignerName>(threadsPerKey: 4, waitingPerKey: 512, keyLimit: 256)
    private let loginQueue = KeyedWorkQueue<String>(threadsPerKey: 1, waitingPerKey: 64, keyLimit: 256)

    /// Commands reach the agent at `socket`. `beforeUnlock` runs at each `unlock` request, and may refuse it.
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
        try startBackgroundThread(named: "agent-versions") { self.watchVersions() }
    }

    /// Takes over a connected socket, and answers the proxy on it until it closes. Returns at once.
    package func serveProxy(on socket: Descriptor, whenClosed: @escaping @Sendable () -> Void = {})
        throws(Problem)
    {
        let connection = AgentConnection(owning: socket)
        try startBackgroundThread(named: "agent-proxy") {
            self.serve(connection) {
                Session(
                    self.keychain, role: self.proxyRole, caller: "proxy", log: self.log, keyUses: self.keyUses
                )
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

    /// Says what the users in the gateway's group may keep fresh.
    package func apply(_ upkeep: UpkeepRules) { state.withLock { $0.upkeep = upkeep } }

    /// Stops taking commands, and removes the socket unless a successor has replaced it.
    package func stop() {
        state.withLock { state in
            if isOwn(state.listener?.inode) { unlink(socket.text) }
            if let listener = state.listener?.socket { shutdown(listener.number, Int32(SHUT_RDWR)) }
            state.listener = nil
        }
        log.close()
    }

    private var keyUses: KeyUses { state.withLock { $0.rules.keyUses } }

    private var proxyRole: Session.Role {
        .proxy { self.state.withLock { $0.rules } }
    }

    /// Runs until `stop`. At least twice a second, it also wipes the keys that have been kept long enough.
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
            guard socket >= 0 else {
                // With no descriptor to spare, the listener stays ready, and the loop would spin.
                usleep(50_000)
                continue
            }
            admit(Descriptor(socket))
        }
    }

    private func watchTokens() {
        while state.withLock({ $0.listener != nil }) {
            keychain.checkTokens()
            sleep(1)
        }
    }

    /// This writes, so it has a thread of its own: a disk or a database that hangs holds up nothing else.
    private func watchVersions() {
        while state.withLock({ $0.listener != nil }) {
            // A failure needs no report. A due version is used all the same, and the write is tried again.
            let hasFailed = (try? keychain.settleVersions()) == nil
            usleep(hasFailed ? 2_000_000 : 500_000)
        }
    }

    private func admit(_ socket: Descriptor) {
        let user = socket.peerUser ?? .max
        let connection = AgentConnection(owning: socket)
        let release: @Sendable () -> Void = { self.state.withLock { $0.connections[user, default: 1] -= 1 } }
        do throws(KeychainError) {
            // A user with no rights is refused before a thread is spent on the connection.
            _ = try session(for: user)
            guard state.withLock({ $0.reserveConnection(for: user) }) else {
                throw KeychainError(.notAvailable, "this user has too many connections to the key agent")
            }
        } catch {
            return connection.send(error)
        }
        do {
            try startBackgroundThread(named: "agent-command") {
                self.serve(connection) { () throws(KeychainError) in try self.session(for: user) }
                release()
            }
        } catch {
            release()
        }
    }

    private func session(for user: uid_t) throws(KeychainError) -> Session {
        guard let access = state.withLock({ $0.rules.access(of: user, owner: geteuid()) }) else {
            throw KeychainError(
                .missingEntitlement, "user \(user) is in none of the key agent's access groups",
                hint: "add the user to keychain.access_groups")
        }
        let isOnlyGateway = access == .groups([Access.gatewayGroup])
        let role = isOnlyGateway ? proxyRole : .user(access)
        var session = Session(keychain, role: role, caller: "uid \(user)", log: log, keyUses: keyUses)
        session.user = user
        if case .groups(let groups) = access, groups.contains(Access.gatewayGroup) {
            session.upkeep = state.withLock { $0.upkeep }
        }
        return session
    }

    /// The caller's rights are looked up for each request, so a reload reaches connections that are open.
    private func serve(_ connection: AgentConnection, as caller: () throws(KeychainError) -> Session) {
        defer { connection.hangUp() }
        var isNarrowed = false
        do throws(KeychainError) {
            while let frame = try connection.receive(
                limit: max(
                    keyUses.requestLimit, isNarrowed ? FrameHeader.proxyLimit : try caller().role.requestLimit
                ))
            {
                guard frame.header.kind == .request, let request = try? Request(unpacking: frame.body) else {
                    throw KeychainError(
                        .badRequest, "the key agent does not understand the request",
                        hint: "restart it from this pingate")
                }
                var session = try caller()
                if case .becomeProxy = request { isNarrowed = true }
                if isNarrowed { session = try session.narrowed(to: proxyRole) }
                dispatch(request, number: frame.header.number, in: session, on: connection)
            }
        } catch {
            connection.send(error)
        }
    }

    /// Answers on the connection's own thread, or queues a request that may be slow.
    private func dispatch(
        _ request: Request, number: UInt32, in session: Session, on connection: AgentConnection
    ) {
        let answer: @Sendable () -> Void = {
            do throws(KeychainError) {
                connection.send(.answer, number: number, body: try session.answer(request))
            } catch {
                connection.send(error, number: number)
            }
        }
        switch request {
        case .becomeProxy: connection.send(.answer, number: number, body: Answer.done.packed)
        case .reconfigure(let rules) where session.isOwner:
            apply(rules)
            connection.send(.answer, number: number, body: Answer.done.packed)
        case .allowUpkeep(let upkeep) where session.isOwner:
            apply(upkeep)
            connection.send(.answer, number: number, body: Answer.done.packed)
        case .unlock where session.isOwner:
            do {
                try beforeUnlock()
                answer()
            } catch {
                connection.send(KeychainError(.locked, error), number: number)
            }
        case .certificates(let name), .sign(let name, _, _, _):
            // A user who is slow to read answers must not occupy the signing threads, which the proxy needs.
            guard case .proxy = session.role else { return answer() }
            if !signingQueue.submit(to: name, answer) {
                let busy = KeychainError(.notAvailable, "\(name) has too many signatures waiting")
                connection.send(busy, number: number)
            }
        case .replaceLogin(let name, _, _):
            // A disk or a database that hangs must hold up no signature.
            if !loginQueue.submit(to: name, answer) {
                let busy = KeychainError(.notAvailable, "the login has too many changes waiting to be stored")
                connection.send(busy, number: number)
            }
        default: answer()
        }
    }

    /// Whether the socket's path still leads to the file with this inode, and not to a successor's.
    private func isOwn(_ inode: ino_t?) -> Bool { inode != nil && inode == socketInode }

    private var socketInode: ino_t? {
        var status = stat()
        return lstat(socket.text, &status) == 0 ? status.st_ino : nil
    }
}
