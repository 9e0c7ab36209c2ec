import Addresses
import Glibc
import Journal
import Policy
import Support

/// A message for each record: its JSON, without the chain, for which syslog has no room.
final class SyslogSink: Sink {
    /// Under what rsyslog takes by default, with room for the header.
    private static let textLimit = 7600

    private let address: MonitoringSettings.Syslog
    private let local: LogPipeClient

    init(to address: MonitoringSettings.Syslog, local: LogPipeClient) {
        (self.address, self.local) = (address, local)
    }

    /// The local socket takes or refuses each message by itself, so a batch that failed would repeat some.
    var batchLimit: Int {
        if case .socket = address { 1 } else { 50 }
    }

    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt {
        try await blockingDelivery { [address, local] () throws(Problem) in
            switch address {
            case .socket(let path): try local.send(records.map(Self.localMessage), to: path)
            case .udp(let server): try Self.send(records.map(Self.message), to: server, over: SOCK_DGRAM)
            case .tcp(let server): try Self.send(records.map(Self.message), to: server, over: SOCK_STREAM)
            }
        }
        return Receipt(delivered: records.count)
    }

    /// RFC 5424.
    static func message(_ record: ViolationRecord) -> [UInt8] {
        Array(
            "<\(priority(record))>1 \(record.time.precise) \(machineName) pingate - violation - \(text(record))"
                .utf8)
    }

    /// Neither journald nor rsyslog expects RFC 5424 on the local socket.
    private static func localMessage(_ record: ViolationRecord) -> [UInt8] {
        Array("<\(priority(record))>pingate: \(text(record))".utf8)
    }

    private static func priority(_ record: ViolationRecord) -> Int {
        let (daemon, warning, notice) = (3, 4, 5)
        return daemon * 8 + (record.violation.action == .blocked ? warning : notice)
    }

    /// Whole fields go, so that what arrives is still JSON.
    private static func text(_ record: ViolationRecord) -> String {
        var json = record.json.removing("chain")
        for name in ["expected_pins", "seen_pins", "fix", "detail"] where json.text.utf8.count > textLimit {
            json = json.removing(name)
        }
        return json.text
    }

    /// Syslog has no receipts. The nearest things are TCP's acknowledgement of the last byte, and the
    /// absence of an ICMP error.
    private static func send(_ messages: [[UInt8]], to server: SocketAddress, over type: __socket_type)
        throws(Problem)
    {
        do {
            try server.rawBytes.withConnection(type) { socket throws(SystemError) in
                if type == SOCK_STREAM {
                    try socket.write(messages.flatMap { Array("\($0.count) ".utf8) + $0 })
                    try socket.finishSending()
                } else {
                    for message in messages { try socket.write(message) }
                    try socket.watchForError(during: .milliseconds(50))
                }
            }
        } catch {
            throw Problem("cannot send to syslog at \(server): \(error)", hint: "check that it listens there")
        }
    }
}

/// This machine's name, in the characters that RFC 5424 allows.
let machineName: String = {
    var bytes = [UInt8](repeating: 0, count: 256)
    gethostname(&bytes, bytes.count - 1)
    let name = bytes.prefix { $0 > 0x20 && $0 < 0x7F }
    return name.isEmpty ? "-" : String(decoding: name, as: UTF8.self)
}()
