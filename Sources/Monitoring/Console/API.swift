import HTTP
import Journal
import Policy
import Support

/// The routes that read the journal. docs/monitoring.md describes them.
final class API {
    static let root = "/api/v1/"
    static let rowLimit = 1000
    /// The most queries at once. Each takes a thread from the pool that signing also uses.
    private static let queryLimit = 16

    /// Reads an answer from the journal. Nil means that the record asked for does not exist.
    private typealias Query = @Sendable (any JournalStore) throws(Problem) -> JSON?

    private let journal: SharedJournal
    private var runningQueries = 0

    init(journal: SharedJournal) { self.journal = journal }

    func respond(to request: RequestHead, under configuration: Configuration) async -> LocalResponse {
        let query: Query?
        do {
            query = try Self.query(
                at: request.path.dropFirst(Self.root.count), [FormField](formEncoded: request.query),
                configuration)
        } catch {
            return LocalResponse(error, status: 400, reason: "Bad Request")
        }
        guard let query else {
            return LocalResponse(Problem("there is no such route"), status: 404, reason: "Not Found")
        }
        guard runningQueries < Self.queryLimit else { return .tooManyQueries }
        runningQueries += 1
        defer { runningQueries -= 1 }
        do {
            if let answer = try await journal.offLoop(query) { return LocalResponse(json: answer) }
            let problem = Problem(
                "no violation has that id", hint: "it may be another gateway's, or past retention")
            return LocalResponse(problem, status: 404, reason: "Not Found")
        } catch {
            return LocalResponse(error, status: 500, reason: "Internal Server Error")
        }
    }

    /// Nil for a route that does not exist.
    private static func query(at route: Substring, _ parameters: [FormField], _ configuration: Configuration)
        throws(Problem) -> Query?
    {
        let filter = try ViolationFilter(parameters)
        switch route {
        case "violations":
            return { store throws(Problem) in try newest(matching: filter, in: store) }
        case "summary":
            return { store throws(Problem) in
                let totals = try store.totals(matching: filter)
                return ["total": totals.count, "summary": Array(totals.prefix(filter.limit ?? rowLimit))]
            }
        case "timeline":
            return { store throws(Problem) in try timeline(matching: filter, in: store) }
        case "hosts":
            return { store throws(Problem) in
                let hosts = try HostSurvey.all(under: configuration, in: store)
                return ["more": hosts.count > rowLimit, "hosts": Array(hosts.prefix(rowLimit))]
            }
        case _ where route.hasPrefix("violations/"):
            let id = ViolationID(String(route.trimmingPrefix("violations/")))
            return { store throws(Problem) in
                guard let id, let record = try store.record(id) else { return nil }
                let earlier = try record.violation.endpoint.map(store.pathsThatMetPins) ?? []
                return ViolationDetail(record, after: earlier, under: configuration).json
            }
        default: return nil
        }
    }

    private static func newest(matching filter: ViolationFilter, in store: any JournalStore) throws(Problem)
        -> JSON
    {
        let limit = filter.limit ?? 100
        // Asking for one record too many shows whether there are more.
        var filter = filter
        filter.limit = limit + 1
        var records: [JSON] = []
        try store.readViolations(matching: filter, after: nil) { records.append($0.json(omitting: [.chain])) }
        return ["more": records.count > limit, "violations": Array(records.reversed().prefix(limit))]
    }

    /// Counts the occurrences in about a hundred spans at most, each of a round length.
    private static func timeline(matching filter: ViolationFilter, in store: any JournalStore) throws(Problem)
        -> JSON
    {
        let end = filter.until ?? .now + .milliseconds(1)
        let start = min(filter.since ?? end - .days(1), end)
        let roundSteps: [Duration] = [
            .seconds(1), .seconds(10), .minutes(1), .minutes(5), .minutes(15), .hours(1), .hours(2),
            .hours(12), .days(1),
        ]
        let period = end - start
        let step = roundSteps.first { $0 * 100 >= period } ?? .days(Int(period / .days(100)) + 1)
        let first = Timestamp(milliseconds: start.milliseconds - start.milliseconds % step.wholeMilliseconds)
        let buckets = try store.timeline(
            matching: filter, from: first, step: step, count: Int(((end - first) / step).rounded(.up)))
        return ["step_seconds": Int(step.components.seconds), "buckets": buckets]
    }
}

extension ViolationFilter {
    fileprivate init(_ parameters: [FormField]) throws(Problem) {
        self.init()
        for field in parameters {
            guard let term = Term(rawValue: field.name) else {
                throw Problem(
                    "\(field.name.quoted) is not a parameter",
                    hint: "use \(Term.allCases.map(\.rawValue).joined(separator: ", "))")
            }
            if !field.value.isEmpty { try set(term, to: field.value) }
        }
        if let limit, limit > API.rowLimit {
            throw Problem(
                "the limit is \(API.rowLimit) at most", hint: "page with `until`, or use `pingate violations`"
            )
        }
    }
}

extension LocalResponse {
    static var tooManyQueries: LocalResponse {
        LocalResponse(
            Problem("too many queries are under way", hint: "try again"), status: 503,
            reason: "Service Unavailable")
    }

    init(json: JSON) {
        self.init(status: 200, reason: "OK", body: json.text + "\n")
        contentType = "application/json"
    }

    init(_ problem: Problem, status: Int, reason: String) {
        let json: JSON = ["error": problem.description, "hint": problem.hint]
        self.init(status: status, reason: reason, body: json.text + "\n")
        contentType = "application/json"
    }
}
