import Keychain
import Testing

struct SecretTests {
    @Test(arguments: [1, 32, 4000, 4001]) func aSecretsMemoryHoldsNothingOfAnEarlierOne(size: Int) {
        let earlier = [UInt8](repeating: 0x5A, count: size)
        #expect(Secret(earlier).exposed == earlier)
        let unfilled = Secret(capacity: size) { $0.count }
        #expect(!unfilled.exposed.contains(0x5A))
    }
}
