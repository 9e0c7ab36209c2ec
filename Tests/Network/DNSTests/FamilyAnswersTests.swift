import Addresses
import Testing

@testable import DNS

private let noSuchName = ResolutionFailure(cause: .noSuchName, reason: "no such name")
private let timeout = ResolutionFailure(cause: .timeout, reason: "timed out")
private let serverFailure = ResolutionFailure(cause: .serverFailure, reason: "the server failed")

private func found(_ addresses: String..., for seconds: Int = 60) -> Answer {
    .success(Resolution(addresses: addresses.compactMap { IPAddress($0) }, lifetime: .seconds(seconds)))
}

struct FamilyAnswersTests {
    private func conclusion(ipv4: Answer?, ipv6: Answer?, prefersIPv6: Bool = false)
        -> FamilyAnswers.Conclusion
    {
        var answers = FamilyAnswers { _ in prefersIPv6 }
        if let ipv6 { _ = answers.add(ipv6, for: .ipv6) }
        if let ipv4 { _ = answers.add(ipv4, for: .ipv4) }
        return answers.conclusion
    }

    private func wait(after answer: Answer, for family: AddressFamily, prefersIPv6: Bool = false)
        -> FamilyAnswers.Wait
    {
        var answers = FamilyAnswers { _ in prefersIPv6 }
        return answers.add(answer, for: family)
    }

    @Test func aUsableAnswerWaitsOnlyBrieflyForTheOtherFamily() {
        #expect(wait(after: found("192.0.2.1"), for: .ipv4) == .briefly)
        #expect(wait(after: found("2001:db8::1"), for: .ipv6, prefersIPv6: true) == .briefly)
        #expect(wait(after: found("2001:db8::1"), for: .ipv6) == .forOtherFamily)
    }

    @Test func onlyTheIPv4AnswerIsTrustedToDenyAName() {
        #expect(wait(after: .failure(noSuchName), for: .ipv4) == .briefly)
        #expect(wait(after: .failure(noSuchName), for: .ipv6) == .forOtherFamily)
        #expect(wait(after: .failure(.noAddress), for: .ipv4) == .forOtherFamily)
    }

    @Test func theSecondAnswerEndsTheWait() {
        var answers = FamilyAnswers { _ in false }
        _ = answers.add(.failure(timeout), for: .ipv6)
        #expect(answers.add(.failure(timeout), for: .ipv4) == .over)
    }

    @Test func thePreferredFamilyComesFirstAndTheShorterLifetimeCounts() {
        let ipv4 = found("192.0.2.1")
        let ipv6 = found("2001:db8::1", for: 30)
        #expect(conclusion(ipv4: ipv4, ipv6: ipv6) == .final(found("192.0.2.1", "2001:db8::1", for: 30)))
        #expect(
            conclusion(ipv4: ipv4, ipv6: ipv6, prefersIPv6: true)
                == .final(found("2001:db8::1", "192.0.2.1", for: 30)))
    }

    @Test(arguments: [nil, timeout, serverFailure])
    func halfAnAnswerIsKeptBriefly(ipv6: ResolutionFailure?) {
        let concluded = conclusion(ipv4: found("192.0.2.1"), ipv6: ipv6.map(Answer.failure))
        #expect(concluded == .final(found("192.0.2.1", for: 5)))
    }

    @Test func aFamilyWithoutAddressesLeavesTheAnswerWhole() {
        #expect(
            conclusion(ipv4: found("192.0.2.1"), ipv6: .failure(.noAddress)) == .final(found("192.0.2.1")))
    }

    @Test func aTimeoutNeverLeadsToAnotherName() {
        #expect(conclusion(ipv4: .failure(noSuchName), ipv6: .failure(timeout)) == .final(.failure(timeout)))
        #expect(
            conclusion(ipv4: .failure(timeout), ipv6: .failure(serverFailure)) == .final(.failure(timeout)))
    }

    @Test func otherFailuresLeadToTheNextName() {
        #expect(conclusion(ipv4: .failure(noSuchName), ipv6: nil) == .tryNextName(after: noSuchName))
        #expect(
            conclusion(ipv4: .failure(.noAddress), ipv6: .failure(serverFailure))
                == .tryNextName(after: serverFailure))
    }

    @Test func answersAreCachedFromOneSecondToFiveMinutes() {
        #expect(Resolver.cacheTime(for: found("192.0.2.1", for: 0)) == .seconds(1))
        #expect(Resolver.cacheTime(for: found("192.0.2.1", for: 42)) == .seconds(42))
        #expect(Resolver.cacheTime(for: found("192.0.2.1", for: 86_400)) == .seconds(300))
        #expect(Resolver.cacheTime(for: .failure(noSuchName)) == .seconds(1))
    }
}
