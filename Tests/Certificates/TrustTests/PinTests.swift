import PKI
import Support
import TestSupport
import Testing
import Trust

struct PinTests {
    let root: Issued
    let issuing: Issued
    let leaf: Issued
    let stranger: Issued

    init() throws {
        root = try Issued.root("Root")
        issuing = try root.intermediate("Issuing")
        leaf = try issuing.server(bank)
        stranger = try Issued.root("Stranger")
    }

    private func judge(_ pins: PinSet, _ chain: [Certificate]? = nil, at time: Timestamp = .now) throws
        -> Verdict
    {
        try TrustRequirements(trusting: root.certificate) { $0.pins = pins }.judge(
            chain ?? leaf.chain, at: time)
    }

    @Test func eachListMatchesItsOwnPositions() throws {
        for (position, pin) in ([leaf.certificate] + leaf.issuers).map(\.pin).enumerated() {
            #expect(try judge(PinSet(any: [stranger.certificate.pin, pin])).proof?.matchedPins == [pin])
            let right = position == 0 ? PinSet(leaf: [pin]) : PinSet(ca: [pin])
            let wrong = position == 0 ? PinSet(ca: [pin]) : PinSet(leaf: [pin])
            expectTrusted(try judge(right))
            expect(try judge(wrong), refusedAs: .pinMismatch, saying: "is listed under")
        }
    }

    @Test func aMismatchCarriesTheExpectedAndSeenPins() throws {
        let verdict = try judge(PinSet(leaf: [leaf.certificate.pin], ca: [stranger.certificate.pin]))
        expect(verdict, refusedAs: .pinMismatch, saying: "none of the `ca` pins")
        #expect(verdict.finding?.expectedPins == [leaf.certificate.pin, stranger.certificate.pin])
        #expect(verdict.finding?.seenPins == ([leaf.certificate] + leaf.issuers).map(\.pin))
    }

    @Test func aRootPinSurvivesRotationBelowIt() throws {
        expectTrusted(
            try judge(PinSet(ca: [root.certificate.pin]), root.intermediate("Next").server(bank).chain))
    }

    @Test func pinsNeverReplaceValidation() throws {
        let server = try stranger.server(bank)
        expect(try judge(PinSet(leaf: [server.certificate.pin]), server.chain), refusedAs: .untrustedRoot)
    }

    @Test func aPinnedCertificateThatIsMerelyAppendedDoesNotMatch() throws {
        let verdict = try judge(PinSet(any: [stranger.certificate.pin]), leaf.chain + [stranger.certificate])
        expect(verdict, refusedAs: .pinMismatch, saying: "on no valid path")
    }

    @Test func anyValidPathMayMeetThePinsButOneMustMeetThemAll() throws {
        let chain = leaf.chain + [try stranger.crossSign(issuing)]
        var rule = TrustRequirements(trusting: root.certificate, stranger.certificate)
        for anchor in [root.certificate, stranger.certificate] {
            rule.pins = PinSet(ca: [anchor.pin])
            #expect(try rule.judge(chain).proof?.path.last == anchor)
        }
        rule.pins = PinSet(ca: [root.certificate.pin], any: [stranger.certificate.pin])
        expect(try rule.judge(chain), refusedAs: .pinMismatch, saying: "no one path")
    }

    @Test func anAnchorFurtherUpCountsOnlyOnAValidPath() throws {
        var rule = TrustRequirements(trusting: issuing.certificate, root.certificate, stranger.certificate)
        rule.pins = PinSet(ca: [root.certificate.pin])
        #expect(try rule.judge([leaf.certificate]).proof?.path.count == 3)
        rule.pins = PinSet(ca: [stranger.certificate.pin])
        expectTrusted(try rule.judge(leaf.chain + [stranger.crossSign(root)]))
        let lapsed = try stranger.crossSign(root, validity: Issued.pastValidity)
        expect(try rule.judge(leaf.chain + [lapsed]), refusedAs: .pinMismatch)
    }

    @Test func reportOnlyPinsReportOnce() throws {
        #expect(try judge(PinSet(any: [stranger.certificate.pin], enforce: false)).reported == [.pinMismatch])
        expectTrusted(try judge(PinSet(any: [root.certificate.pin], enforce: false)))
    }

    @Test func pinsStopBlockingOnTheirDay() throws {
        let day = (Timestamp.now + .days(5)).day
        let wrong = PinSet(any: [stranger.certificate.pin], expires: day)
        expect(try judge(wrong, at: day.start - .milliseconds(1)), refusedAs: .pinMismatch)
        #expect(try judge(wrong, at: day.start).reported == [.pinsExpired])
        let right = PinSet(any: [root.certificate.pin], expires: day)
        #expect(try judge(right).proof?.holdsUntil == day.start)
        #expect(try judge(right, at: day.start).reported == [.pinsExpired])
    }

    @Test(arguments: [
        (KeyAlgorithm.ec(bits: 256), "openssl x509 -in leaf.pem -outform DER", "whole certificate"),
        (.ec(bits: 256), "openssl pkey -in leaf.key -pubout -outform DER | tail -c 65", "bare key"),
        (.rsa(bits: 2048), "openssl rsa -in leaf.key -RSAPublicKey_out -outform DER", "bare key"),
    ])
    func hashingTheWrongThingIsCalledByItsName(key: KeyAlgorithm, command: String, mistake: String) throws {
        let scratch = try Scratch()
        let server = try issuing.server(bank, key: key)
        try scratch.write("leaf.pem", server.certificate.pem)
        try scratch.write("leaf.key", server.keyPEM)
        let digest = try scratch.shell("\(command) | openssl dgst -sha256 -binary | base64").trimmed
        let verdict = try judge(PinSet(leaf: [#require(Pin(canonical: "sha256/\(digest)"))]), server.chain)
        expect(verdict, refusedAs: .pinMismatch, saying: "hash of the \(mistake)")
        #expect(verdict.finding?.fix.contains(server.certificate.pin.description) == true)
    }
}
