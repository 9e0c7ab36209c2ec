import Addresses
import Support
import TestSupport
import Testing
import Trust

@Suite(.needs(.publicData))
struct ConformanceTests {
    @Test func theCoreSetIsComplete() throws {
        #expect(try ConformanceCase.suites.flatMap(ConformanceCase.core).count == 786)
    }

    @Test(arguments: ConformanceCase.suites)
    func strictVerifyGetsEveryCoreCaseRight(suite: String) throws {
        let scratch = try Scratch()
        for each in try ConformanceCase.core(in: suite) {
            let outcome = try each.verify(in: scratch, options: ["--strict"])
            #expect(outcome.status == (each.shouldPass ? 0 : 1), "\(each.id): \(outcome.errors)")
        }
    }

    @Test func byDefaultNothingIsWronglyRejectedAndOnlyStrictFaultsPass() throws {
        var wronglyAccepted: [String] = []
        for each in try ConformanceCase.suites.flatMap(ConformanceCase.core) {
            let result = evaluateOffline(
                Evidence(chain: try each.chain()), for: try each.host.map { try HostName(parsing: $0) },
                purpose: try #require(Purpose(rawValue: each.policy)), against: try each.requirements(),
                at: each.time)
            switch result {
            case .success: if !each.shouldPass { wronglyAccepted.append(each.id) }
            case .failure(let distrust): #expect(!each.shouldPass, "\(each.id): \(distrust.finding.detail)")
            }
        }
        #expect(wronglyAccepted.count == 10, "\(wronglyAccepted)")
    }
}
