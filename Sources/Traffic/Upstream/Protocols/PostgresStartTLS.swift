import Support
import TLS

/// Asks a PostgreSQL server for TLS, to which it answers with one letter.
package enum PostgresStartTLS {
    /// SSLRequest: its length, and a number that is no version of the protocol.
    package static let request: [UInt8] = [0, 0, 0, 8, 0x04, 0xD2, 0x16, 0x2F]

    static func ask(on channel: Channel) async throws(StartTLSFailure) {
        channel.write(request)
        guard await channel.hasInput() else { throw .ended(channel.end ?? .timedOut) }
        switch Unicode.Scalar(channel.input.bytes[0]) {
        case "S": channel.discardInput(1)
        case "N": throw .declined(answer: "N")
        case "E": throw .turnedAway(answer: "with an error")
        default: throw .malformed
        }
    }
}
