import FoundationEssentials
import PKI
import Support

/// The Certificate Transparency logs that an operator accepts, from Google's or Apple's list.
package struct TransparencyLogs: Hashable, Sendable {
    struct Log: Sendable {
        enum Standing {
            case approved
            /// Only what the log signed before this time counts.
            case retired(Timestamp)
            case unapproved
        }

        let key: PublicKey
        let operatorName: String
        let standing: Standing
    }

    /// The logs by their ID, which is the hash of the key.
    let logs: [[UInt8]: Log]
    private let digest: [UInt8]

    package init(json bytes: [UInt8], from file: FilePath) throws(Problem) {
        func invalid(_ reason: String) -> Problem {
            Problem(
                "this is not a list of Certificate Transparency logs: \(reason)", at: SourceLine(file: file),
                hint: "use Google's log_list.json (version 3) or Apple's current_log_list.json, unchanged")
        }
        let list: LogListFile
        do {
            list = try JSONDecoder().decode(LogListFile.self, from: Data(String(savedText: bytes).utf8))
        } catch {
            throw invalid("it is not JSON with `operators` that each have a `name` and `logs`")
        }
        var logs: [[UInt8]: Log] = [:]
        for owner in list.operators {
            for entry in (owner.logs ?? []) + (owner.tiledLogs ?? []) {
                guard let der = [UInt8](base64: entry.key), let key = PublicKey(der: der) else {
                    throw invalid("a log of \(owner.name.quoted) has an unreadable key")
                }
                logs[der.sha256] = Log(key: key, operatorName: owner.name, standing: entry.standing)
            }
        }
        guard !logs.isEmpty else { throw invalid("it names no log") }
        self.logs = logs
        digest = bytes.sha256
    }

    package static func == (left: Self, right: Self) -> Bool { left.digest == right.digest }
    package func hash(into hasher: inout Hasher) { hasher.combine(digest) }
}

/// The parts that Google's and Apple's JSON formats have in common.
private struct LogListFile: Decodable {
    struct Operator: Decodable {
        enum CodingKeys: String, CodingKey {
            case name, logs
            case tiledLogs = "tiled_logs"
        }

        let name: String
        let logs: [Entry]?
        let tiledLogs: [Entry]?
    }

    struct Entry: Decodable {
        struct Change: Decodable { let timestamp: String? }

        let key: String
        let state: [String: Change]?

        var standing: TransparencyLogs.Log.Standing {
            if ["qualified", "usable", "readonly"].contains(where: { state?[$0] != nil }) {
                return .approved
            }
            let retirement = state?["retired"]?.timestamp.flatMap(Timestamp.init(rfc3339:))
            return retirement.map { .retired($0) } ?? .unapproved
        }
    }

    let operators: [Operator]
}
