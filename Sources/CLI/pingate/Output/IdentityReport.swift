import KeyAgent
import Keychain
import Support

/// What `identity show` says besides the versions: the trail, and any renewal that is failing.
struct IdentityReport {
    private var trail: [IdentityEvent] = []
    private var renewal: RenewalState?

    init(of name: String, in keychain: any KeychainService) throws(KeychainError) {
        do throws(KeychainError) {
            trail = try keychain.trail(of: name)
            renewal = try keychain.renewalStanding(of: name).state
        } catch {
            // An older agent keeps no trail, and another group's identity must look absent.
            guard error.status == .badRequest || error.status == .missingEntitlement else { throw error }
        }
    }

    var json: JSON {
        let events = trail.map { event -> JSON in
            [
                "time": event.time, "action": event.action, "serial": event.serialNumber,
                "stage": event.stage,
                "user": event.author.user, "source": event.author.source,
            ]
        }
        return [
            "trail": events, "renewal_failures": renewal?.failures ?? 0,
            "renewal_error": renewal?.lastFailure?.description,
        ]
    }

    func printText() {
        if let renewal, let failure = renewal.lastFailure {
            Terminal.warning(
                "renewal is failing, \(renewal.failures) in a row: \(failure)", hint: failure.hint)
        }
        guard !trail.isEmpty else { return }
        let rows = trail.map {
            [
                $0.time.description, $0.action.description, $0.stage.description, $0.serialNumber ?? "-",
                "\($0.author)",
            ]
        }
        Terminal.print("")
        Terminal.print(table: [["TIME", "EVENT", "VERSION", "SERIAL", "BY"]] + rows)
    }
}
