import Support

/// How the reloads so far have gone. The supervisor keeps it, and sends the proxy a copy.
package struct ReloadHistory: Codable, Sendable {
    package private(set) var successes = 0
    package private(set) var failures = 0
    /// Nil while the files on disk are the rules being served.
    package private(set) var notInForce: FilesNotInForce?

    package init() {}

    /// Counts the configurations served, from 1.
    package var generation: Int { successes + 1 }

    package mutating func noteSuccess() {
        successes += 1
        notInForce = nil
    }

    package mutating func noteFailure(_ obstacles: [ReloadObstacle], restrictionsApply: Bool) {
        failures += 1
        notInForce = FilesNotInForce(
            sinceMilliseconds: notInForce?.sinceMilliseconds ?? Timestamp.now.milliseconds,
            obstacles: obstacles, restrictionsApply: restrictionsApply)
    }
}

/// Why the files on disk are not the rules being served.
package struct FilesNotInForce: Codable, Sendable {
    fileprivate let sinceMilliseconds: Int64
    let obstacles: [ReloadObstacle]
    /// Whether the access that the files take away has been taken away, although the rest is not in force.
    let restrictionsApply: Bool

    /// The members that describe this state in the log and in the API.
    package var fields: [(name: String, value: JSON)] {
        let reasons = obstacles.map {
            ["reason": $0.reason.rawValue, "error": $0.error, "hint": $0.hint] as JSON
        }
        return [
            ("since", Timestamp(milliseconds: sinceMilliseconds).json),
            ("restrictions_apply", restrictionsApply.json),
            ("reasons", reasons.json),
        ]
    }

    var problems: [Problem] {
        let lead =
            restrictionsApply
            ? "the files on disk are not in force, except for the access that they take away"
            : "the last reload failed, so the files on disk are not in force"
        return obstacles.map { Problem("\(lead): \($0.error)", hint: $0.hint ?? "run `pingate check`") }
    }
}

/// One thing that keeps a reload from applying.
package struct ReloadObstacle: Codable, Sendable {
    package enum Reason: String, CaseIterable, Codable, Sendable {
        case invalid
        case needsRestart = "needs-restart"
        case unpinning
    }

    let reason: Reason
    /// The problem's message, with its file and line.
    package let error: String
    package let place: String?
    package let hint: String?

    package init(_ reason: Reason, _ problem: Problem) {
        self.reason = reason
        error = problem.description
        place = problem.place?.description
        hint = problem.hint
    }
}
