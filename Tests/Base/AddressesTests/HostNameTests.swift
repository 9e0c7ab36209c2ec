import Addresses
import Support
import TestSupport
import Testing

struct HostNameTests {
    @Test(arguments: [
        ("API.Bank.Test.", "api.bank.test"), ("Bücher.test", "xn--bcher-kva.test"),
        ("faß.test", "xn--fa-hia.test"),
        ("ａ。test", "a.test"), ("_acme.a-1.test", "_acme.a-1.test"), ("[0:0::1]", "::1"),
        ("[::FFFF:127.0.0.1]", "127.0.0.1"), ("１２７.０.０.１", "127.0.0.1"), ("127.0.0.1.", "127.0.0.1"),
    ])
    func aHostHasOneSpelling(written: String, canonical: String) throws {
        #expect(try HostName(parsing: written).text == canonical)
    }

    @Test(arguments: [
        "", ".", "a..test", "a.test..", "a b.test", "a.test\0.b.test", "a.test\r\n", "a@b.test", "a/b",
        "*.a.test",
        "[a.test]", "[127.0.0.1]", "[::1", "::1%lo", "127.1", "0x7f000001", "2130706433", "0177.0.0.1",
        String(repeating: "a", count: 64) + ".test", String(repeating: "a.", count: 127) + "test",
    ])
    func whatAResolverMightReadDifferentlyIsRefused(written: String) {
        #expect(throws: Problem.self) { try HostName(parsing: written) }
    }

    @Test func whateverParsesIsAlreadyCanonical() throws {
        var random = SeededGenerator(seed: 5)
        var parsed = 0
        let pieces = [
            "a", "B", "0", "1", ".", ".", "-", ":", "::", "[", "]", "ü", "。", "0x", "xn--", "%", "\0",
        ]
        for _ in 0..<3000 {
            let text = (0..<Int.random(in: 1...7, using: &random)).map { _ in
                pieces.randomElement(using: &random)!
            }
            guard let host = try? HostName(parsing: text.joined()) else { continue }
            let endpoint = Endpoint(host: host, port: 443)
            #expect(try HostName(parsing: host.text) == host)
            #expect(try Endpoint(parsing: "\(endpoint)") == endpoint)
            parsed += 1
        }
        #expect(parsed > 100)
    }

    @Test(arguments: [
        ("a.test", "a.test:443"), ("A.test.:8443", "a.test:8443"), ("[::1]:21443", "[::1]:21443"),
        ("::1", "[::1]:443"),
    ])
    func endpointsTakeADefaultPort(written: String, canonical: String) throws {
        #expect(try Endpoint(parsing: written, defaultPort: 443).description == canonical)
    }

    @Test(arguments: [
        "a.test", "a.test:", "a.test:0", "a.test:65536", "a.test:+1", ":443", "[a.test]:443", "::1:443",
    ])
    func aBadEndpointIsRefused(written: String) {
        #expect(throws: Problem.self) { try Endpoint(parsing: written) }
    }
}
