import Addresses
import HTTP
import Support
import Testing

@testable import Console
@testable import Policy

struct AccessCheckTests {
    func status(listening ip: String, host: String, token: String? = nil, authorization: String = "")
        async throws -> Int
    {
        let settings = MonitoringSettings.Console(
            token: token.map { _ in "a/b" }, hosts: [try HostName(parsing: "gateway.corp")])
        let access = AccessCheck(
            listening: IPAddress(ip).map { SocketAddress(ip: $0, port: 9128) }, settings: settings)
        let head = try Array(
            "GET / HTTP/1.1\r\nHost: \(host)\r\nAuthorization: \(authorization)\r\n\r\n".utf8
        )
        .withUnsafeBytes { try RequestHead($0, limits: MessageLimits(headBytes: 1000, fieldCount: 10)) }
        return await access.refusal(of: head) { token.flatMap { ConsoleToken(Array($0.utf8)) } }?.status
            ?? 200
    }

    @Test(arguments: [
        ("127.0.0.1:9128", 200), ("LOCALHOST:8000", 200), ("[::1]:9128", 200), ("Gateway.Corp.", 200),
        ("10.0.0.1", 403),
        ("other.test", 403), ("127.0.0.1.other.test", 403), ("localhost@other.test", 403), ("", 403),
    ])
    func onLoopbackOnlyTheHostMatters(host: String, expected: Int) async throws {
        #expect(try await status(listening: "127.0.0.1", host: host) == expected)
    }

    @Test func beyondLoopbackThereIsNoWayInWithoutAToken() async throws {
        #expect(try await status(listening: "0.0.0.0", host: "localhost") == 403)
        #expect(
            try await status(
                listening: "0.0.0.0", host: "other.test", token: "right", authorization: "Bearer right")
                == 403)
        #expect(
            try await status(listening: "0.0.0.0", host: "localhost", token: " \n", authorization: "Bearer x")
                == 503)
    }

    @Test(arguments: [
        ("Bearer ri:ght", 200), ("bearer  ri:ght", 200), ("Basic " + "anyone:ri:ght".utf8.base64, 200),
        ("Bearer ri", 401),
        ("Bearer", 401), ("Basic " + "ri:ght".utf8.base64, 401), ("Basic !", 401), ("ri:ght", 401), ("", 401),
    ])
    func theTokenIsABearerTokenOrAPassword(authorization: String, expected: Int) async throws {
        #expect(
            try await status(
                listening: "10.0.0.1", host: "10.0.0.1", token: "\u{FEFF}ri:ght\r\n",
                authorization: authorization) == expected)
    }
}
