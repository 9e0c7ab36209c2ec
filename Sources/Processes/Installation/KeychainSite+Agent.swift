import Confinement
import Glibc
import KeyAgent
import Keychain
import Policy
import Support
import Telemetry

extension KeychainSite {
    /// Asks for the passphrase or PIN if no file gives it. Nil if there is nothing to ask.
    package func askForSecret() throws(Problem) -> UnlockSecret? {
        try asProblem {
            let kind = try Keychain.unlockKind(of: try ownStore())
            return file(holding: kind) == nil ? try unlockSecret(kind) : nil
        }
    }

    /// Makes this process the key agent: unlocks, confines it for good, and starts answering commands.
    /// Call it before any thread has started. With `locked` the agent starts as after `keychain lock`,
    /// so that a restart cannot undo that command.
    package func becomeAgent(rules: AgentRules, secret: UnlockSecret? = nil, locked: Bool = false)
        throws(Problem)
        -> Agent
    {
        try excludingRekeys { try startAgent(rules: rules, secret: secret, locked: locked) }
    }

    private func startAgent(rules: AgentRules, secret: UnlockSecret?, locked: Bool) throws(Problem) -> Agent {
        let host = settings.refuseUnsafeHost ? hostIntegrity(pinFiles: []) : nil
        try host?.requireSafe()
        let keychain = try asProblem { try unlock(with: secret, asAgent: true).keychain }
        if locked { keychain.lock() }
        let log = KeyUseLog(in: state.path, report: ServerLog.write(keyUseLog:))
        let agent = Agent(keychain, in: state.path, socket: socket, rules: rules, log: log) {
            () throws(Problem) in
            try host?.requireSafe()
        }
        try agent.start { needs in
            // Only the operator knows which paths a token's driver opens. Without a list, it may open any.
            let tokenPaths = needs.usesTokens && settings.tokenPaths.isEmpty ? ["/"] : settings.tokenPaths
            let profile = ConfinementProfile(
                .agent, writable: [needs.keychainFolder] + tokenPaths, hidden: unlockFiles)
            confineAndLog(profile, reportingIn: state.path)
        }
        try keychain.startFollowingFleet { ServerLog.write(changeIn: .keychain, to: $0) }
        if !Secret.lockKeyMemory() {
            ServerLog.write(
                .memoryNotLocked, level: .warning,
                [
                    "detail": "keys could be swapped to disk",
                    "hint": "raise the limit on locked memory to 8 MiB",
                ])
        }
        return agent
    }
}

extension ServerLog {
    fileprivate static func write(keyUseLog event: KeyUseLog.Event) {
        switch event {
        case .dropping(let reason):
            let hint = "check the keychain's disk; keys are still used, without a record"
            write(.keyUseLogFailed, level: .error, ["error": reason, "hint": hint])
        case .dropped(let count):
            write(.keyUseLogDropped, level: .error, ["count": count])
        }
    }
}

extension AgentRules {
    /// Looks up the users of the access groups.
    package init(_ configuration: Configuration) throws(Problem) {
        var groups: [String: [uid_t]] = [:]
        for (group, users) in configuration.keychain.accessGroups {
            groups[group] = try users.map { user throws(Problem) in
                guard let id = getpwnam(user)?.pointee.pw_uid ?? uid_t(digits: user) else {
                    throw Problem(
                        "the access group \(group.quoted) names \(user.quoted), who is no user here",
                        at: SourceLine(file: configuration.file), hint: "give a user's name or number")
                }
                return id
            }
        }
        self.init(
            identities: configuration.identityNames, secrets: configuration.secretNames,
            logins: configuration.credentials.loginNames, accessGroups: groups,
            idleLock: configuration.keychain.idleLock)
        keyUses = KeyUses(configuration)
    }
}
