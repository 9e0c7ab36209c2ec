import Support
import TestSupport
import Testing

@testable import PKI

struct StoredCertificateTests {
    @Test func oneThatIsLongUnusedIsLetGoAndComesBackWhole() throws {
        let der = try Issued.root("First").certificate.der
        var parsed = Certificate(der: der)
        let stored = StoredCertificate(try #require(parsed))
        weak let kept = parsed
        parsed = nil
        #expect(kept != nil)

        // Only the signature differs, which parsing does not check.
        var other = try Issued.root("Other").certificate.der
        for number in 0..<2 * StoredCertificate.generationSize {
            other.replaceSubrange((other.count - 2)..., with: [UInt8(number >> 8), UInt8(number & 0xFF)])
            _ = StoredCertificate(try #require(Certificate.leavingKeyEncoded(der: other)))
        }
        #expect(kept == nil)
        #expect(stored.certificate?.der == der)
        #expect(stored.certificate?.publicKey != nil)
    }

    @Test func aCertificateWhoseKeyIsLeftEncodedHasAllElse() throws {
        let whole = try Issued.root("Root").server("a.test").certificate
        let light = try #require(Certificate.leavingKeyEncoded(der: whole.der))
        #expect(light.publicKey == nil)
        #expect(light.pin == whole.pin)
        #expect(light.alternativeNames == ["a.test"])
        #expect(Certificate.leavingKeyEncoded(der: whole.der + [0]) == nil)
    }
}
