import Addresses
import Glibc
import Journal
import Policy
import Support
import Telemetry

/// Sends each record to syslog as a message of JSON. The chain is left out, since syslog has no room for it.
final class SyslogSink: Sink {
    /// The most bytes of JSON that fit, with the header, in rsyslog's default message size.
    private static let textLimit = 7600

    private let address: MonitoringSettings.Syslog
    private let local: LogPipeClient

    init(to address: MonitoringSettings.Syslog, local: LogPipeClient) {
        self.address = address
        self.local = local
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

    /// The record in the format of RFC 5424.
    static func message(_ record: ViolationRecord) -> [UInt8] {
        let header = "<\(priority(record))>1 \(record.time.precise) \(machineName) pingate - violation -"
        return Array("\(header) \(text(record))".utf8)
    }

    /// The record in the older format, because neither journald nor rsyslog expects RFC 5424 on the local
    /// socket.
    private static func localMessage(_ record: ViolationRecord) -> [UInt8] {
        Array("<\(priority(record))>pingate: \(text(record))".utf8)
    }

    private static func priority(_ record: ViolationRecord) -> Int {
        let daemonFacility = 3
        let warning = 4
        let notice = 5
        let severity = record.violation.action == .blocked ? warning : notice
        return daemonFacility * 8 + severity
    }

    /// A record that is too long loses whole fields, so that what arrives is still JSON.
    private static func text(_ record: ViolationRecord) -> String {
        let expendable: [ViolationRecord.Field] = [.expectedPins, .seenPins, .fix, .detail]
        var omitted: Set<ViolationRecord.Field> = [.chain]
        var text = record.json(omitting: omitted).text
        for field in expendable where text.utf8.count > textLimit {
            omitted.insert(field)
            text = record.json(omitting: omitted).text
        }
        return text
    }

    /// Syslog has no receipts. The nearest things are TCP's acknowledgement of the last byte, and the
    /// absence of an ICMP error.
    private static func send(_ messages: [[UInt8]], to server: SocketAddress, over type: __socket_type)
        throws(Problem)
    {
        do {
            try server.rawBytes.withConnection(type) { socket throws(SystemError) in
                if type == SOCK_STREAM {
                    // Over TCP, each message follows its length (RFC 6587's octet counting).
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
