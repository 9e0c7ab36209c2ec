import EventLoop
import Support

/// One loop's copies of the passwords of callers and parent proxies, each read from the keychain once.
///
/// When the keychain changes, its owner replaces the whole cache. A look-up that is still under way then
/// leaves its outdated answer in the old cache, where no later request finds it.
package final class PasswordCache {
    private let source: any SecretSource
    private let lookUps = SingleFlight<String, Result<[UInt8], Problem>>()
    private var passwords: [String: [UInt8]] = [:]

    package init(_ source: any SecretSource) { self.source = source }

    /// `name` is a keychain item's `SERVICE/ACCOUNT`. A failure is not kept, so the next call asks again.
    package func password(named name: String) async throws(Problem) -> [UInt8] {
        if let known = passwords[name] { return known }
        let stored = try await lookUps.run(name) { [source] in
            await WorkerPool.waiting.run { Result { () throws(Problem) in try source.secret(named: name) } }
        }.get()
        let password = [UInt8](storedSecret: stored)
        passwords[name] = password
        return password
    }
}
