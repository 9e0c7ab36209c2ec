import Support
import TestSupport
import Testing

@testable import Policy

@Suite struct AdviceTests {
    static let two = "[\(pin(1)), \(pin(2))]"

    @Test(arguments: [
        ("a.test: {pins: {ca: \(pin(1))}}", "no backup pin"), ("a.test: {pins: {leaf: \(two)}}", "leaf-only"),
        ("a.test: {pins: {ca: \(two), expires: 2020-01-01}}", "expired on 2020-01-01"),
        ("a.test: {pins: {ca: \(two), expires: \((Timestamp.now + .days(10)).day)}}", "expire on"),
        ("'*.co.uk': {pins: \(two)}", "public suffix"), ("'**.github.io': {identity: x}", "public suffix"),
        ("a.test: {identity: {a: x}}", "no identity: b"), ("a.test: {common_name: true}", "no effect"),
    ])
    func warnsOnce(rule: String, words: String) throws {
        let advice = try self.advice(on: rule)
        #expect(advice.count == 1)
        #expect(advice.first?.message.contains(words) == true)
        #expect(advice.first?.place?.line == 2)
    }

    @Test(arguments: [
        "'*.bank.co.uk': {pins: {ca: \(two), expires: 2099-01-01}}", "'**.ru': {action: deny}",
        "'**.internal': {private: true}", "a.test: {identity: {a: x}, callers: a}",
    ])
    func isSilentOnSoundRules(rule: String) throws { #expect(try advice(on: rule).isEmpty) }

    @Test func aCommonNameUnderAPrivateAnchorIsSound() throws {
        let configuration = try load(
            "defaults: {anchors: root.pem}\nhosts: {a.test: {common_name: true}}",
            files: ["root.pem": Issued.root("Root").certificate.pem])
        #expect(configuration.advice(at: .now).isEmpty)
    }

    @Test func warnsOfWhateverElseAFileOfCRLsHolds() throws {
        let root = try OpenSSLAuthority.root()
        let list = String(decoding: try root.revocationList(), as: UTF8.self)
        let commented = list.split(separator: "\n").map { "# \($0)\n" }.joined()
        let configuration = try load(
            "defaults: {crls: a.crl}", files: ["a.crl": root.certificate.pem + list + commented])
        #expect(configuration.warns("a.crl:1: passed over a block labelled \"CERTIFICATE\""))
        #expect(configuration.warns("passed over a block that is commented out"))
    }

    @Test func aLimitThatIsPastedIntoARuleIsSentToTheTopLevel() {
        expectError(outcome("hosts: {a.test: {limits.header_bytes: 131072}}"), "top level")
    }

    @Test func warnsOfCertificatesNearTheirEnd() throws {
        let files = ["root.pem": try Issued.root("Old Root").certificate.pem]
        let configuration = try load(
            "defaults: {anchors: root.pem, pins: {ca: [root.pem, \(pin(1))]}}", files: files)
        #expect(configuration.advice(at: .now).isEmpty)
        let later = configuration.advice(at: .now + .days(70)).map(\.message)
        try #require(later.count == 2)
        #expect(later[0].contains("last anchor"))
        #expect(later[1].contains("Old Root expires on"))
    }

    func advice(on rule: String) throws -> [Problem] {
        try load("callers: {a: {networks: 10.1.0.0/16}, b: {networks: 10.2.0.0/16}}\nhosts: {\(rule)}")
            .advice(at: .now)
    }
}
