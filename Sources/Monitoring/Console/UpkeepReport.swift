import Support

/// How the entries under `identities` and `secrets` are doing. The supervisor keeps them fresh, and sends the
/// proxy this to show.
package struct UpkeepReport: Codable, Equatable, Sendable {
    package enum Kind: String, Codable, Sendable {
        case identity, secret, authority
    }

    struct Failure: Codable, Equatable, Sendable {
        let message: String
        let hint: String?

        init(_ problem: Problem) {
            message = problem.description
            hint = problem.hint
        }
    }

    /// The files of one identity or secret.
    package struct Files: Codable, Equatable, Sendable {
        package let kind: Kind
        package let name: String
        /// Nil while the keychain has what the files hold.
        let failure: Failure?

        package init(kind: Kind, name: String, problem: Problem?) {
            self.kind = kind
            self.name = name
            failure = problem.map(Failure.init)
        }
    }

    package struct Identity: Codable, Equatable, Sendable {
        package let name: String
        /// When a new certificate is due, in seconds since 1970.
        private(set) var due: Int?
        /// The renewals in a row that have failed. Nil for an identity that comes from files.
        private(set) var failures: Int?
        private(set) var lastFailure: Failure?

        package init(name: String) { self.name = name }

        package mutating func setDue(_ time: Timestamp?) { due = time?.seconds }

        package mutating func setFailures(_ count: Int, last: Problem?) {
            failures = count
            lastFailure = last.map(Failure.init)
        }
    }

    package var files: [Files] = []
    package var identities: [Identity] = []

    package init() {}

    /// For the top of the console.
    var problems: [Problem] {
        let ofRenewals = identities.compactMap { identity in
            identity.lastFailure.map {
                Problem("the renewal of \(identity.name.quoted) is failing: \($0.message)", hint: $0.hint)
            }
        }
        let ofFiles = files.compactMap { files in
            files.failure.map {
                Problem(
                    "the \(files.kind) \(files.name.quoted) does not follow its file: \($0.message)",
                    hint: $0.hint)
            }
        }
        return ofRenewals + ofFiles
    }
}

extension Metrics {
    mutating func addUpkeep(_ report: UpkeepReport) {
        func each(_ value: (UpkeepReport.Identity) -> Int?) -> [Sample] {
            report.identities.compactMap { identity in
                value(identity).map { Sample(["identity": identity.name], $0) }
            }
        }
        add(
            "identity_renewal_failures", "Attempts in a row to renew an identity that failed.",
            each(\.failures))
        add(
            "identity_renewal_timestamp_seconds",
            "When an identity that is renewed, or comes from files, is due a new certificate.", each(\.due))
        add(
            "watched_file_up", "0 while the file of an identity or a secret is missing or unusable.",
            report.files.map {
                Sample(["kind": $0.kind.rawValue, "name": $0.name], $0.failure == nil ? 1 : 0)
            })
    }
}
