import Addresses
import TestSupport
import Testing

/// All of this is arithmetic: no address here is dialled.
struct IPRangeTests {
    @Test(arguments: [
        "0.0.0.0", "0.255.255.255", "10.0.0.0", "10.255.255.255", "100.64.0.0", "100.127.255.255",
        "127.0.0.1",
        "127.255.255.255", "169.254.0.0", "169.254.169.254", "168.63.129.16", "172.16.0.0", "172.31.255.255",
        "192.0.0.8", "192.0.2.1", "192.168.0.0", "192.168.255.255", "198.18.0.0", "198.19.255.255",
        "198.51.100.1",
        "203.0.113.1", "224.0.0.0", "240.0.0.1", "255.255.255.255", "::", "::1", "::10.0.0.1", "100::1",
        "2001::1",
        "2001:db8::1", "3fff::1", "fc00::1", "fd00:ec2::254", "fe80::1", "fec0::1", "ff02::1", "64:ff9b:1::1",
    ])
    func specialAddressesAreNotPublic(text: String) { #expect(IPAddress(text)?.isPublic == false) }

    @Test(arguments: [
        "1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "126.255.255.255",
        "128.0.0.0",
        "169.253.255.255", "169.255.0.0", "172.15.255.255", "172.32.0.0", "192.167.255.255", "192.169.0.0",
        "198.17.255.255", "198.20.0.0", "223.255.255.255", "2001:200::", "2001:db9::", "2a00::1",
    ])
    func theirNeighboursAre(text: String) { #expect(IPAddress(text)?.isPublic == true) }

    @Test func wrappingAnAddressInIPv6ChangesNoVerdict() throws {
        var random = SeededGenerator(seed: 6)
        for first in 0...UInt8.max {
            let bytes = [first] + (0..<3).map { _ in UInt8.random(in: 0...255, using: &random) }
            let plain = try #require(IPAddress(bytes: bytes))
            let sixToFour = IPAddress(bytes: [0x20, 0x02] + bytes + [UInt8](repeating: 0, count: 10))
            #expect(IPAddress("::ffff:\(plain)") == plain)
            #expect(IPAddress("64:ff9b::\(plain)")?.isPublic == plain.isPublic)
            #expect(sixToFour?.isPublic == plain.isPublic)
        }
    }

    @Test(arguments: [4, 16])
    func aRangeHoldsExactlyTheAddressesThatShareItsPrefix(width: Int) throws {
        var random = SeededGenerator(seed: 7)
        for _ in 0..<500 {
            var bytes = (0..<width).map { _ in UInt8.random(in: 0...255, using: &random) }
            let length = Int.random(in: 0...8 * width, using: &random)
            let bit = Int.random(in: 0..<8 * width, using: &random)
            let range = try #require(
                IPAddress(bytes: bytes).flatMap { IPRange(around: $0, prefixLength: length) })
            bytes[bit / 8] ^= 0x80 >> (bit % 8)
            #expect(IPAddress(bytes: bytes).map(range.contains) == (bit >= length))
            #expect(IPRange(range.description) == range)
        }
    }

    @Test func familiesDoNotMix() throws {
        let four = try #require(IPAddress("10.0.0.1"))
        let six = try #require(IPAddress("::1"))
        #expect(IPRange("::/0")?.contains(four) == false)
        #expect(IPRange("0.0.0.0/0")?.contains(six) == false)
        #expect(IPRange("::ffff:10.0.0.0/104") == IPRange("10.0.0.0/8"))
    }

    @Test(arguments: ["", "/", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "10/8", "::/129", "10.0.0.0/8/8"])
    func aBadRangeIsRefused(text: String) { #expect(IPRange(text) == nil) }
}
