import Addresses
import Support
import Testing

struct AbsoluteURLTests {
    @Test(arguments: [
        ("https://a.test", "a.test:443", ""),
        ("HTTP://A.test/Path?q=/x#f", "a.test:80", "/Path"),
        ("https://[::1]:8443?q", "[::1]:8443", ""),
        ("https://a.test#@b.test/", "a.test:443", ""),
        ("https://a.test/@b.test", "a.test:443", "/@b.test"),
    ])
    func isSplitAndKeptAsWritten(text: String, endpoint: String, path: String) throws {
        let url = try #require(AbsoluteURL(text, schemes: [.http, .https]))
        #expect(url.origin.endpoint.description == endpoint)
        #expect(url.path == path)
        #expect(url.text == text)
    }

    @Test(arguments: [
        "", "a.test", "https:/a.test", "https://", "tcp://a.test", "https://user@a.test", "https://a.test:0",
        "https://a.test:65536", "https://a.test/a b", "https://a.test/\r\n", "https://a.test\\b.test",
        "https://bücher.test", "https://127.1",
    ])
    func isRefused(text: String) {
        #expect(AbsoluteURL(text, schemes: [.http, .https]) == nil)
    }

    @Test func anOriginMayHaveAnInternationalNameAndAnyPath() throws {
        let origin = try AbsoluteURL.Origin(of: "https://bücher.test/a b", schemes: [.https])
        #expect(origin.endpoint.description == "xn--bcher-kva.test:443")
    }

    @Test func anErrorDoesNotRepeatAPassword() {
        let problem = #expect(throws: Problem.self) {
            try AbsoluteURL.Origin(of: "http://me:hunter2@a.test", schemes: [.http])
        }
        #expect(problem?.message.contains("hunter2") == false)
    }
}
