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
        ("a.test: {identity: {a: x}}", "no identity: b"),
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
