import KeySource
import PKI
import Support
import TestSupport
import Testing

@testable import Console

struct IdentitySurveyTests {
    /// Has every identity but those in `missing`, and notes which ones it is asked for.
    final class Keys: IdentitySource {
        let asked = Guarded<[String]>([])
        let missing = Guarded<Set<String>>([])
        private let identity: Identity

        init() throws {
            let issued = try Issued.root("CA")
            identity = Identity(certificate: issued.certificate, issuers: [], signer: issued.key)
        }

        func identity(named name: String) throws(Problem) -> Identity {
            asked.withLock { $0.append(name) }
            guard !missing.withLock({ $0.contains(name) }) else { throw Problem("it is missing") }
            return identity
        }

        func authority() -> Identity { identity }
        func revision() -> Int { 0 }
        func secret(named name: String) -> [UInt8] { [] }

        func takeAsked() -> [String] { asked.withLock { exchange(&$0, with: []) } }
    }

    let keys: Keys
    let survey: IdentitySurvey
    let names = Set((0..<1000).map { "i\($0)" })

    init() throws {
        keys = try Keys()
        survey = IdentitySurvey(of: keys)
        survey.expect(names)
    }

    private func version(_ revision: Int) -> KeychainFacts.Version {
        KeychainFacts.Version(revision: revision, generation: 1)
    }

    @Test func eachReadinessCheckAsksAboutAFewAndTogetherTheyReachAllDespiteWrites() {
        var reached: Set<String> = []
        for revision in 0...names.count / IdentitySurvey.sampleSize {
            survey.refreshSample(to: version(revision))
            let asked = keys.takeAsked()
            #expect(asked.count <= IdentitySurvey.sampleSize)
            reached.formUnion(asked)
        }
        #expect(reached == names)
    }

    @Test func untilAWriteOnlyWhatFailedIsAskedForAgain() {
        keys.missing.withLock { $0 = ["i7"] }
        survey.refreshAll(to: version(1))
        #expect(survey.findings.filter { $0.certificate.problem != nil }.map(\.name) == ["i7"])
        #expect(keys.takeAsked().count == names.count)

        keys.missing.withLock { $0 = ["i8"] }
        survey.refreshAll(to: version(1))
        #expect(keys.takeAsked() == ["i7"])

        survey.refreshAll(to: version(2))
        #expect(survey.findings.filter { $0.certificate.problem != nil }.map(\.name) == ["i8"])
    }

    @Test func anIdentityThatTheRulesNoLongerNameIsForgotten() {
        survey.refreshAll(to: version(1))
        survey.refreshSample(to: version(1))
        survey.expect(["i1", "new"])
        survey.refreshSample(to: version(1))
        #expect(survey.findings.map(\.name) == ["i1", "new"])
    }
}
