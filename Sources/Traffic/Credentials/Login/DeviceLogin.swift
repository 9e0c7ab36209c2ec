import EventLoop
import Policy
import Support
import Upstream

/// The device authorization grant (RFC 8628), for a machine without a browser.
struct DeviceLogin {
    /// A failure that lasts, such as a pin mismatch, ends the login after this many polls in a row.
    private static let lostPollLimit = 4

    let server: AuthorizationServer

    /// Returns the token endpoint's last answer.
    func run(telling tell: (String) -> Void) async throws(RetryableFailure) -> Reply {
        guard let url = server.endpoints.device else {
            throw RetryableFailure(
                "the server has no device authorization endpoint at an https URL", hint: "give `device_url`")
        }
        let offer = try await server.post(server.scopeAndParameters, to: url)
        try offer.requireSuccess()
        // Google's name for the page is verification_url.
        guard let deviceCode = offer.members["device_code"], let userCode = offer.members["user_code"],
            let page = offer.members["verification_uri"] ?? offer.members["verification_url"]
        else { throw offer.unusable("without a device_code, a user_code and a verification_uri") }
        tell("On any device, open \(offer.members["verification_uri_complete"] ?? page)")
        tell("The code is \(userCode)")

        let deadline = offer.asked + min(offer.members.seconds("expires_in") ?? .minutes(15), .hours(1))
        var interval = max(offer.members.seconds("interval") ?? .seconds(5), .seconds(1))
        var lostPolls = 0
        while Timestamp.now + interval < deadline {
            // RFC 8628, section 3.5, asks for a longer wait after each poll that had no answer.
            await server.upstream.loop.sleep(interval * (1 << lostPolls))
            let reply: Reply
            do {
                reply = try await server.grant(.deviceCode, [FormField("device_code", deviceCode)])
            } catch {
                lostPolls += 1
                guard lostPolls < Self.lostPollLimit else { throw error }
                tell("Trying again, as \(error.problem.message)")
                continue
            }
            lostPolls = 0
            switch (reply.error, reply.status) {
            case (.authorizationPending?, _): continue
            case (.slowDown?, _), (_, 429), (_, 500...):
                interval = max(interval + .seconds(5), reply.retryAfter ?? .zero)
            default: return reply
            }
        }
        throw RetryableFailure("the code expired before anyone entered it", hint: "try again")
    }
}
