import Addresses
import EventLoop
import Journal
import Support

/// Marks a place as down, and dials it in the background until it passes again.
extension Upstream {
    /// The most outages that one loop follows at a time.
    private static let outageLimit = 1024
    /// How long after a caller's last dial the background dials go on, for a host that the configuration names.
    private static let namedHostPatience = Duration.hours(24)
    /// The same for any other host. It is shorter than the pause that applies to a host that merely refuses.
    private static let otherHostPatience = Duration.seconds(20)

    func noteFailure(
        _ refusal: Refusal, _ failure: FailoverState.Failure, at place: FailoverState.Place,
        of partner: Partner, dialledAt start: Moment, under admission: Admission
    ) {
        guard let outage = partner.failed(place, failure, refusal, dialledAt: start, at: loop.now) else {
            return
        }
        // Nothing would end an outage that is not followed.
        guard partner.isNamed || outageCount < Self.outageLimit, outageCount < 2 * Self.outageLimit else {
            return partner.forget(place)
        }
        outageCount += 1
        loop.spawn { [self] in
            await follow(outage: outage, at: place, of: partner, going: admission.destination)
            outageCount -= 1
        }
    }

    /// Records a failure that no caller is told of.
    func record(_ refusal: Refusal, under admission: Admission, askedBy requester: Requester) {
        guard let journal = services.journal, admission.destination.asker != .fetch else { return }
        guard case .violation(var violation, _) = refusal else {
            return refusal.log(going: admission.endpoint, from: requester.client)
        }
        violation.client = requester.client
        violation.traceID = requester.traceID
        _ = journal.record(violation)
    }

    private func follow(
        outage: Int, at place: FailoverState.Place, of partner: Partner, going destination: Destination
    ) async {
        let patience = partner.isNamed ? Self.namedHostPatience : Self.otherHostPatience
        while true {
            let step = partner.state.retryStep(for: place, outage: outage, at: loop.now)
            if step == .stop { return }
            // Callers do not dial a standby while the primary serves, so only these dials can find it up again.
            guard partner.hasStandby || loop.now < partner.lastWanted + patience else {
                return partner.forget(place)
            }
            if case .wait(let milliseconds) = step {
                // In short steps, because callers' failures and successes change the pause.
                await loop.sleep(.milliseconds(min(milliseconds, FailoverState.retryPause.lowerBound)))
                continue
            }
            guard let admission = try? Admission(destination, under: configuration) else {
                return partner.forget(place)
            }
            guard Partner.Key(admission) == partner.key else {
                return await retryUnderNewSettings(place, of: partner, under: admission)
            }
            await retry(place, of: partner, under: admission)
        }
    }

    /// New settings begin with a new `Partner`, but the endpoint is still published as down. One dial either
    /// clears that or begins an outage under the new settings.
    private func retryUnderNewSettings(
        _ place: FailoverState.Place, of earlier: Partner, under admission: Admission
    ) async {
        earlier.forget(place)
        let partner = services.partner(for: admission)
        guard let endpoint = partner.targets.firstIndex(of: earlier.targets[place.endpoint]) else { return }
        partner.noteWanted(at: earlier.lastWanted)
        await retry(
            FailoverState.Place(endpoint: endpoint, address: place.address), of: partner, under: admission)
    }

    /// Sends no request and shows no identity.
    func retry(_ place: FailoverState.Place, of partner: Partner, under admission: Admission) async {
        let connector = OriginConnector(admission, for: .gateway, through: self)
        connector.beginAttempt(at: partner.targets[place.endpoint], isLast: true)
        let start = loop.now
        var candidates: [SocketAddress?] = [nil]
        var refusal: Refusal?
        do { candidates = try await connector.candidates() } catch { refusal = error }
        partner.resolved(endpoint: place.endpoint, to: candidates)
        // If the name has moved, the outage is over, and one of its new addresses speaks for the endpoint.
        let address = candidates.contains(place.address) ? place.address : candidates.first ?? nil
        let dialled = FailoverState.Place(endpoint: place.endpoint, address: address)
        if refusal == nil {
            do { try await connector.checkHealth(at: address.map { [$0] }) } catch { refusal = error }
        }
        guard let refusal else { return partner.passed(dialled, dialledAt: start, at: loop.now) }
        // An endpoint may come back under a bad certificate, which no caller's dial would see.
        if refusal.isViolation, partner.lastRefusal(of: place.endpoint)?.name != refusal.name {
            record(refusal, under: admission, askedBy: .gateway)
        }
        noteFailure(
            refusal, refusal.isTimeout ? .timedOut : .refused, at: dialled, of: partner, dialledAt: start,
            under: admission)
    }
}
