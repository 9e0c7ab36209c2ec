import Addresses
import Support
import Testing

struct SocketAddressTests {
    @Test(arguments: ["0.0.0.0:1", "10.200.3.40:443", "255.255.255.255:65535", "[2001:db8::1]:8443"])
    func itIsWrittenAsItIsDescribed(text: String) throws {
        let address = try #require(try Endpoint(parsing: text).socketAddress)
        var output = ByteBuffer()
        address.write(to: &output)
        let written = String(decoding: output.bytes, as: UTF8.self)
        #expect(written == text)
        #expect(address.description == text)
    }
}
