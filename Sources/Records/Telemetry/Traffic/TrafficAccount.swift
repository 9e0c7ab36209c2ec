import EventLoop
import Support

/// Where one loop counts one caller's traffic to one destination. It is kept with the route's plan, so that
/// counting a request looks nothing up.
package final class TrafficAccount {
    /// The requests with the same credentials and signatories, since usage was last taken.
    private struct Tally {
        let credentials: [String]
        let signatories: [Signatory]
        let first: Moment
        var last: Moment
        var requests = 0
        var reported = 0
    }

    /// Everything but the credentials and signatories, which each request chooses.
    package let use: Use
    package let partner: PartnerMeter?
    /// Whether the host's rule has `action: report`.
    private let isHostReported: Bool
    private var tallies: [Tally] = []

    package init(for use: Use, partner: PartnerMeter?, isHostReported: Bool) {
        self.use = use
        self.partner = partner
        self.isHostReported = isHostReported
    }

    var isEmpty: Bool { tallies.isEmpty }

    func count(_ carried: ExchangeRecord.Carried, at now: Moment) {
        let known = tallies.firstIndex {
            $0.credentials == carried.credentials && $0.signatories == carried.signatories
        }
        let index = known ?? tallies.count
        if index == tallies.count {
            tallies.append(
                Tally(
                    credentials: carried.credentials, signatories: carried.signatories, first: now, last: now)
            )
        }
        tallies[index].last = now
        tallies[index].requests += 1
        if isHostReported || carried.isReported { tallies[index].reported += 1 }
    }

    /// Empties the account. `wallTime` turns a moment on the loop's clock into a date.
    func takeUsage(dating wallTime: (Moment) -> Timestamp) -> [Usage] {
        defer { tallies.removeAll(keepingCapacity: true) }
        return tallies.map { tally in
            var use = use
            use.credentials = tally.credentials
            use.signatories = tally.signatories
            return Usage(
                of: use, requests: tally.requests, reported: tally.reported, first: wallTime(tally.first),
                last: wallTime(tally.last))
        }
    }
}
