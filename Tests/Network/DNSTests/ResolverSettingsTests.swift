import Addresses
import Testing

@testable import DNS

struct ResolverSettingsTests {
    @Test(arguments: [
        ("", "a.test", ["a.test"]),
        ("search x.test y.test", "a.test", ["a.test", "a.test.x.test", "a.test.y.test"]),
        ("search x.test y.test", "a", ["a.x.test", "a.y.test", "a"]),
        ("search x.test\noptions edns0 ndots:2", "a.test", ["a.test.x.test", "a.test"]),
        ("search x.test\noptions ndots:2", "b.a.test", ["b.a.test", "b.a.test.x.test"]),
        ("search x.test\noptions ndots:0", "a", ["a", "a.x.test"]),
        ("search x.test\r\ndomain y.test. # z.test", "a", ["a.y.test", "a"]),
        ("search x.test\nsearch .", "a", ["a"]),
        ("; search x.test\noptions ndots:many", "a", ["a"]),
    ])
    func namesAreTriedInTheSystemsOrder(text: String, host: String, expected: [String]) throws {
        let candidates = ResolverSettings(parsing: text).candidates(for: try HostName(parsing: host))
        #expect(candidates.map(\.text) == expected)
    }

    @Test(arguments: [
        ("", ["127.0.0.1:53"]),
        ("nameserver nonsense\nnameserver\tfd00::1 # ours", ["[fd00::1]:53"]),
        (
            (1...4).map { "nameserver 10.0.0.\($0)\n" }.joined(),
            ["10.0.0.1:53", "10.0.0.2:53", "10.0.0.3:53"]
        ),
    ])
    func theFirstThreeServersCount(text: String, expected: [String]) {
        #expect(ResolverSettings(parsing: text).servers.map(\.description) == expected)
    }
}
