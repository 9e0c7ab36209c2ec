import Addresses
import PKI
import Support

extension JournalStore {
    package func record(_ id: ViolationID) throws(Problem) -> ViolationRecord? {
        var found: ViolationRecord?
        try readViolations(matching: ViolationFilter(id: id), after: nil) { found = $0 }
        return found
    }

    /// The validated paths that the endpoint has served, and that met whatever pins it had then.
    package func pathsThatMetPins(at endpoint: Endpoint) throws(Problem) -> [[Certificate]] {
        try seenChains(of: endpoint.host, since: nil).map(\.sighting)
            .filter { $0.endpoint == endpoint && $0.refusal == nil && !$0.missedReportOnlyPins }.map(\.path)
    }
}

extension ViolationID {
    package init(typed text: String) throws(Problem) {
        guard let id = ViolationID(text.trimmed) else {
            throw Problem(
                "\(text.quoted) is not a violation's id",
                hint:
                    "copy the id from the refusal or the list; for a host's, run `pingate violations --host HOST`"
            )
        }
        self = id
    }

    package var notFound: Problem {
        Problem("no violation has the id \(self)", hint: "it may be another gateway's, or past retention")
    }
}

extension Violation {
    package var endpoint: Endpoint? {
        guard let host, let port else { return nil }
        return Endpoint(host: host, port: port)
    }
}
