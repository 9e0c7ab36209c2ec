import Addresses
import Database
import Support

/// Selects usage. The record is kept by the hour, so a row that a time cuts through counts whole.
package struct UsageFilter: Sendable {
    package var since: Timestamp?
    package var until: Timestamp?
    package var caller: String?
    package var host: HostName?
    package var port: UInt16?
    /// An identity for the handshake, or one that signed.
    package var identity: String?
    package var credential: String?

    package init(since: Timestamp? = nil) { self.since = since }

    /// The filter as the condition of a WHERE clause in SQLite.
    var condition: SQL {
        var conditions: [SQL] = ["TRUE"]
        if let since { conditions.append("last_used >= \(since)") }
        if let until { conditions.append("first_used < \(until)") }
        if let caller { conditions.append("caller = \(caller)") }
        if let host { conditions.append("host = \(host)") }
        if let port { conditions.append("port = \(port)") }
        if let identity {
            conditions.append("(identity = \(identity) OR instr(signatories, \("\t" + identity + "\n")) > 0)")
        }
        if let credential {
            conditions.append("instr(char(10) || credentials || char(10), \("\n" + credential + "\n")) > 0")
        }
        return conditions.joined(by: " AND ")
    }
}

/// What usage is summed over.
package enum UsageSpan: Sendable {
    case allTime
    case hour
}
