import PKI
import Testing

struct DERTests {
    @Test func anIntegerIsAsShortAsPossibleAndNeverNegative() {
        #expect(DER.integer([]) == [2, 1, 0])
        #expect(DER.integer([0, 0, 0x7F]) == [2, 1, 0x7F])
        #expect(DER.integer([0x80]) == [2, 2, 0, 0x80])
    }

    @Test(arguments: [(127, [0x7F]), (128, [0x81, 0x80]), (256, [0x82, 1, 0])] as [(Int, [UInt8])])
    func aLengthTakesTheFewestBytes(size: Int, length: [UInt8]) {
        let contents = [UInt8](repeating: 7, count: size)
        #expect(DER.sequence(contents) == [0x30] + length + contents)
    }
}
