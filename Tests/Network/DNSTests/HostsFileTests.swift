import Addresses
import Testing

@testable import DNS

struct HostsFileTests {
    private func addresses(of host: String, in text: String) throws -> [String]? {
        let file = HostsFile(Array(text.utf8)).includingLocalhost
        return file[try HostName(parsing: host)]?.map(\.description)
    }

    @Test func aNameHasTheAddressesOfAllItsLinesInOrder() throws {
        let text = "192.0.2.2\tb.test A.test\r\nnonsense a.test\n192.0.2.1 a.test # c.test\n"
        #expect(try addresses(of: "a.test", in: text) == ["192.0.2.2", "192.0.2.1"])
        #expect(try addresses(of: "b.test", in: text) == ["192.0.2.2"])
        #expect(try addresses(of: "c.test", in: text) == nil)
    }

    @Test func localhostIsLoopbackUnlessTheFileSaysOtherwise() throws {
        #expect(try addresses(of: "localhost", in: "") == ["127.0.0.1"])
        #expect(try addresses(of: "localhost", in: "::1 localhost") == ["::1"])
    }
}
