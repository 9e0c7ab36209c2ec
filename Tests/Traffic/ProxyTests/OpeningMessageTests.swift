import Addresses
import HTTP
import Support
import TLS
import TestSupport
import Testing

@testable import Proxy

private func vector(_ width: Int, _ bytes: [UInt8]) -> [UInt8] {
    (0..<width).reversed().map { UInt8(truncatingIfNeeded: bytes.count >> (8 * $0)) } + bytes
}

private func serverNames(_ names: String...) -> [UInt8] {
    [0, 0] + vector(2, vector(2, names.flatMap { [0] + vector(2, Array($0.utf8)) }))
}

/// In records of that size.
private func clientHello(_ extensions: [UInt8], recordSize: Int = 1000) -> [UInt8] {
    let start: [UInt8] = [3, 3] + [UInt8](repeating: 7, count: 32) + [0, 0, 2, 0x13, 1, 1, 0]
    let message = [1] + vector(3, start + vector(2, extensions))
    return stride(from: 0, to: message.count, by: recordSize).flatMap {
        [0x16, 3, 1] + vector(2, Array(message[$0...].prefix(recordSize)))
    }
}

@Suite struct OpeningMessageTests {
    typealias Length = @Sendable (Bytes) throws -> Int?

    static let binaryHeader: [UInt8] =
        Array("\r\n\r\n\0\r\nQUIT\n".utf8) + [0x21, 0x11, 0, 12, 10, 1, 2, 3, 10, 0, 0, 1, 0, 80, 0, 81]
    static let samples: [([UInt8], Length)] = [
        (Array("PROXY TCP6 2001:db8::1 ::1 5000 3128\r\n".utf8), { try ProxyHeader($0)?.length }),
        (binaryHeader, { try ProxyHeader($0)?.length }),
        ([5, 2, 0, 2], { try SOCKS.methods(in: $0)?.length }),
        ([1, 1, 120, 2, 112, 119], { try SOCKS.login(in: $0)?.length }),
        ([5, 1, 0, 3, 6] + "A.Test".utf8 + [1, 187], { try SOCKS.request(in: $0)?.length }),
        (clientHello(serverNames("a.test"), recordSize: 9), { try Hello(from: .client, in: $0)?.length }),
    ]

    @Test(arguments: samples.indices) func aMessageIsReadOnlyWhenWholeAndNoFurther(index: Int) throws {
        let (message, length) = Self.samples[index]
        for count in 0..<message.count { #expect(try message.prefix(count).withUnsafeBytes(length) == nil) }
        #expect(try (message + "GET /".utf8).withUnsafeBytes(length) == message.count)
    }

    @Test(arguments: samples.indices) func damageNeverMakesOneLongerThanItsInput(index: Int) {
        var generator = SeededGenerator(seed: UInt64(index))
        for _ in 0..<2000 {
            var (message, length) = Self.samples[index]
            for _ in 0..<2 {
                message[.random(in: message.indices, using: &generator)] = .random(
                    in: 0...255, using: &generator)
            }
            message.removeLast(.random(in: 0...2, using: &generator))
            #expect((try? message.withUnsafeBytes(length)) ?? 0 <= message.count)
        }
    }

    @Test func aBinaryHeaderNamesAPortOnlyForTCP() throws {
        #expect(try Self.binaryHeader.withUnsafeBytes { try ProxyHeader($0) }?.destinationPort == 81)
        var overUnixSocket = Self.binaryHeader
        overUnixSocket[13] = 0x31
        let header = try overUnixSocket.withUnsafeBytes { try ProxyHeader($0) }
        #expect(header?.length == overUnixSocket.count)
        #expect(header?.source == nil)
        #expect(header?.destinationPort == nil)
    }

    @Test func theyNameTheCallerAndTheHost() throws {
        #expect(
            try Self.binaryHeader.withUnsafeBytes { try ProxyHeader($0) }?.source?.description
                == "10.1.2.3:80")
        #expect(
            try Self.samples[0].0.withUnsafeBytes { try ProxyHeader($0) }?.source?.description
                == "[2001:db8::1]:5000")
        #expect(
            try Self.samples[4].0.withUnsafeBytes { try SOCKS.request(in: $0) }?.0?.description
                == "a.test:443")
        #expect(
            try Self.samples[5].0.withUnsafeBytes { try Hello(from: .client, in: $0) }?.serverName == "a.test"
        )
    }

    @Test(arguments: [serverNames("a.test", "b.test"), serverNames("a.test") + serverNames("b.test")])
    func aHelloWithTwoNamesIsRefused(extensions: [UInt8]) {
        #expect(throws: Hello.Malformed.self) {
            try clientHello(extensions).withUnsafeBytes { try Hello(from: .client, in: $0) }
        }
    }

    @Test func aBucketAllowsItsBurstAndThenItsRate() {
        var bucket = TokenBucket()
        func taken(at time: Int64) -> Int {
            (0..<100).count { _ in bucket.take(rate: 10, burst: 10, atMilliseconds: time) }
        }
        #expect([5000, 5099, 5300, 5200, 90_000].map(taken) == [10, 0, 3, 0, 10])
    }
}
