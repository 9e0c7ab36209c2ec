import Addresses
import HTTP
import Support
import Upstream

/// The messages of SOCKS5 (RFC 1928 and 1929). Each reader gives nil until all of its message is there.
enum SOCKS {
    enum Method: UInt8 {
        case open = 0
        case password = 2
        case unacceptable = 0xFF

        var message: [UInt8] { [5, rawValue] }
    }

    enum Reply: UInt8 {
        case granted, failure, notAllowed, networkUnreachable, hostUnreachable, refused, timedOut
        case unsupportedCommand, unsupportedAddress

        /// For a request that `request(in:)` has refused.
        init(toMalformed request: Bytes) {
            let hasUnknownAddress = request.count > 3 && ![1, 3, 4].contains(request[3])
            self = hasUnknownAddress ? .unsupportedAddress : .failure
        }

        init(_ refusal: Refusal) {
            self =
                switch refusal {
                case .violation: .notAllowed
                case .fault(.connectionRefused, _): .refused
                case .fault(.unroutable, _): .networkUnreachable
                case .fault(.dnsError, _), .fault(.dnsTimeout, _): .hostUnreachable
                case .fault(.connectionTimeout, _): .timedOut
                case .fault: .failure
                }
        }

        /// No client needs the address that the gateway dialled from.
        var message: [UInt8] { [5, rawValue, 0, 1, 0, 0, 0, 0, 0, 0] }
    }

    static func loginReply(isAccepted: Bool) -> [UInt8] { [1, isAccepted ? 0 : 1] }

    static func methods(in bytes: Bytes) throws(MessageError) -> ([Method], length: Int)? {
        try expect(5, in: bytes)
        guard let offered = counted(in: bytes, at: 1) else { return nil }
        return (offered.compactMap(Method.init), 2 + offered.count)
    }

    /// Some clients that have no password send a name and an empty one, which is no login.
    static func login(in bytes: Bytes) throws(MessageError) -> (CallerLogin?, length: Int)? {
        try expect(1, in: bytes)
        guard let user = counted(in: bytes, at: 1), let password = counted(in: bytes, at: 2 + user.count)
        else { return nil }
        return (
            password.isEmpty ? nil : CallerLogin(user: user, password: password),
            3 + user.count + password.count
        )
    }

    /// Without an endpoint for any command but CONNECT.
    static func request(in bytes: Bytes) throws(MessageError) -> (Endpoint?, length: Int)? {
        try expect(5, in: bytes)
        guard bytes.count > 4 else { return nil }
        guard let width = [1: 4, 3: 1 + Int(bytes[4]), 4: 16][bytes[3]] else {
            throw MessageError("the SOCKS request has an unknown kind of address")
        }
        guard bytes.count >= 6 + width else { return nil }
        guard bytes[1] == 1 else { return (nil, 6 + width) }
        let address = bytes.after(4).first(width)
        let port = bytes.port(at: 4 + width)
        let host =
            bytes[3] == 3
            ? try? HostName(parsing: String(decoding: address.after(1), as: UTF8.self))
            : IPAddress(bytes: address).map(HostName.init)
        guard let host, port != 0 else {
            throw MessageError("the SOCKS request names no valid host and port")
        }
        return (Endpoint(host: host, port: port), 6 + width)
    }

    private static func expect(_ version: UInt8, in bytes: Bytes) throws(MessageError) {
        guard bytes.first ?? version == version else {
            throw MessageError("this port speaks SOCKS5: use socks5h:// in the proxy's URL")
        }
    }

    /// Bytes that follow their own count.
    private static func counted(in bytes: Bytes, at index: Int) -> Bytes? {
        guard index < bytes.count, index + Int(bytes[index]) < bytes.count else { return nil }
        return bytes.after(index + 1).first(Int(bytes[index]))
    }
}
