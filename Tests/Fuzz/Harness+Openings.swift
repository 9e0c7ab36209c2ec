import HTTP
import Support
import TLS

@testable import Proxy

extension Harness {
    static let hello = Harness(
        name: "hello",
        seeds: [
            records(
                ofHello: 1, [0, 2, 0x13, 1, 1, 0], [0, 0] + vector(vector([0] + vector("a.test".latin1)))),
            records(ofHello: 2, [0x13, 1, 0], [0, 43] + vector([3, 4])),
        ]
    ) { input in
        [Hello.Sender.client, .server].contains { sender in
            isMessage(input) { try Hello(from: sender, in: $0)?.length }
        }
    }

    static let socks = Harness(
        name: "socks",
        seeds: [
            [5, 2, 0, 2], "\u{1}\u{4}user\u{2}pw".latin1, [5, 1, 0, 1, 127, 0, 0, 1, 1, 187],
            [5, 1, 0, 3, 11] + Array("bücher.tld".utf8) + [0, 80],
            [5, 1, 0, 4] + repeatElement(1, count: 18),
        ]
    ) { input in
        [
            isMessage(input) { try SOCKS.methods(in: $0)?.length },
            isMessage(input) { try SOCKS.login(in: $0)?.length },
            isMessage(input) { try SOCKS.request(in: $0)?.length },
        ].contains(true)
    }

    static let proxyHeader = Harness(
        name: "proxy-header",
        seeds: [
            "PROXY TCP4 10.0.0.1 10.0.0.2 5000 443\r\n".latin1,
            "PROXY TCP6 ::ffff:1.2.3.4 ::1 1 2\r\n".latin1,
            "PROXY UNKNOWN\r\n".latin1,
            "\r\n\r\n\0\r\nQUIT\n!\u{11}".latin1 + vector([10, 0, 0, 1, 10, 0, 0, 2, 0, 1, 1, 187]),
        ]
    ) { input in isMessage(input) { try ProxyHeader($0)?.length } }
}

/// A message is the same without what follows it, and is still awaited without its last byte.
func isMessage(_ input: Bytes, measuredBy measure: (Bytes) throws -> Int?) -> Bool {
    guard let length = try? measure(input) else { return false }
    precondition((1...input.count).contains(length) && (try? measure(input.first(length))) == length)
    do { if try measure(input.first(length - 1)) == nil { return true } } catch {}
    preconditionFailure("the beginning of a message was not awaited")
}

private func vector(_ bytes: [UInt8]) -> [UInt8] { [0, UInt8(bytes.count)] + bytes }

/// In two records.
private func records(ofHello type: UInt8, _ choices: [UInt8], _ extensions: [UInt8]) -> [UInt8] {
    let opening: [UInt8] = [3, 3] + repeatElement(7, count: 32) + [0]
    let message = [type, 0] + vector(opening + choices + vector(extensions))
    return [message[..<9], message[9...]].flatMap { [0x16, 3, 1] + vector(Array($0)) }
}
