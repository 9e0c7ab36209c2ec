import EventLoop
import KeySource
import PKI
import Support

/// One credential's login in the keychain.
///
/// Processes that share the keychain must not use its refresh token at the same time. Each first stores a
/// `OAuthLogin.Claim`, and confirms it while it works. A claim lapses soon after its holder has died.
struct StoredLogin {
    private static let claimLife = Duration.seconds(5)
    private static let confirmationInterval = Duration.milliseconds(1500)
    private static let timeout = Duration.seconds(40)

    let name: String
    let store: any LoginStore
    let loop: EventLoop

    func read() async throws(Problem) -> OAuthLogin? { try await storedBytes().map(OAuthLogin.init(stored:)) }

    /// Applies `edit` to the stored login, and again if another process wrote meanwhile. `edit` returns false
    /// to store nothing. The result is whether anything was stored.
    @discardableResult
    func change(_ edit: (inout OAuthLogin?) -> Bool) async throws(Problem) -> Bool {
        while true {
            let old = try await storedBytes()
            var login = try old.map(OAuthLogin.init(stored:))
            guard edit(&login) else { return false }
            let new = try login?.stored()
            let isStored = try await WorkerPool.waiting.run { [store, name] () throws(Problem) in
                try store.replaceLogin(named: name, old, with: new)
            }
            if isStored { return true }
        }
    }

    /// Runs `work` while nobody else uses the refresh token. The claim is a write, so a keychain that
    /// could not take a new token fails before the old one is spent.
    func withClaim<Value>(_ work: (OAuthLogin) async throws(RetryableFailure) -> Value)
        async throws(RetryableFailure)
        -> Value
    {
        let holder = String.unguessable()
        let login = try await RetryableFailure.wrapping { () throws(Problem) in try await claim(for: holder) }
        func setClaim(_ claim: OAuthLogin.Claim?) async {
            _ = try? await change { stored in
                guard stored?.claim?.holder == holder else { return false }
                stored?.claim = claim
                return true
            }
        }
        var isWorking = true
        loop.spawn {
            while true {
                await loop.sleep(Self.confirmationInterval)
                guard isWorking else { return }
                await setClaim(OAuthLogin.Claim(holder: holder, confirmed: Timestamp.now.milliseconds))
            }
        }
        let outcome: Result<Value, RetryableFailure>
        do {
            outcome = .success(try await work(login))
        } catch {
            outcome = .failure(error)
        }
        isWorking = false
        await setClaim(nil)
        return try outcome.get()
    }

    /// Waits until no other claim is alive, and stores one for `holder`.
    private func claim(for holder: String) async throws(Problem) -> OAuthLogin {
        let deadline = loop.now + Self.timeout
        while loop.now < deadline {
            var found: OAuthLogin?
            let isOurs = try await change { login in
                found = login
                let now = Timestamp.now.milliseconds
                if let other = login?.claim, abs(now - other.confirmed) < Self.claimLife.wholeMilliseconds {
                    return false
                }
                login?.claim = OAuthLogin.Claim(holder: holder, confirmed: now)
                return login != nil
            }
            guard let found else { throw .needsLogin("nobody is logged in", to: name) }
            if isOurs { return found }
            await loop.sleep(.milliseconds(200))
        }
        throw Problem(
            "another process has been renewing the login for \(Self.timeout.withUnit)", hint: "try again")
    }

    private func storedBytes() async throws(Problem) -> [UInt8]? {
        try await WorkerPool.waiting.run { [store, name] () throws(Problem) in try store.login(named: name) }
    }
}
