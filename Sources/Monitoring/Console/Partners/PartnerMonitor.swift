import EventLoop
import HTTP
import Policy
import Support
import Telemetry

/// Reads the partners' counters every few seconds, and answers the API's `partners` route. It is used only on
/// the admin listener's loop.
final class PartnerMonitor {
    private static let readingInterval = Duration.seconds(5)
    /// The most answers that are made at once. Each takes a thread from the pool that signing also uses.
    private static let answerLimit = 8

    private let status: GatewayStatus
    private var history = PartnerHistory()
    private var answersUnderWay = 0

    init(on loop: EventLoop, status: GatewayStatus) {
        self.status = status
        loop.spawn { [self] in
            while true {
                await loop.sleep(Self.readingInterval)
                history.add(reading: status.traffic.partners, at: .now)
            }
        }
    }

    func respond(to request: RequestHead, pinnedHosts: [HostSurvey], expiries: [Expiry]) async
        -> LocalResponse
    {
        let query: PartnerSurvey.Query
        do { query = try PartnerSurvey.Query([FormField](formEncoded: request.query)) } catch {
            return LocalResponse(error, status: 400, reason: "Bad Request")
        }
        guard answersUnderWay < Self.answerLimit else { return .tooManyQueries }
        answersUnderWay += 1
        defer { answersUnderWay -= 1 }
        let now = Timestamp.now
        let totals = status.traffic.partners
        history.add(reading: totals, at: now)
        let survey = PartnerSurvey(
            query: query, now: now, configuration: status.current.configuration, totals: totals,
            history: history,
            endpoints: Dictionary(grouping: status.traffic.endpoints.all) { PartnerName($0.rule) },
            pinnedHosts: pinnedHosts, expiries: expiries)
        return LocalResponse(json: await WorkerPool.waiting.run { survey.json })
    }
}
