import Support
import TestSupport
import Testing

@testable import Cluster
@testable import Policy

struct KeyStateTests {
    private let start = ContinuousClock.now
    private let keys: IssuerKeys
    private var state: KeyState

    init() throws {
        let set = TokenIssuer.keySet(of: try TokenIssuer("one"))
        keys = IssuerKeys(issuer: TokenIssuer.name, keys: try ClusterKeys(webKeySet: Array(set.utf8)))
        state = KeyState(KubernetesSettings(), at: start)
    }

    @Test mutating func keysOutlastFailedFetchesUntilTheyAreTooOld() {
        #expect(state.keys(at: start) == nil)
        state.note(.success(keys), at: start)
        #expect(state.nextFetch == start + .minutes(5))
        state.note(.failure(Problem("down")), at: start + .hours(23))
        #expect(state.keys(at: start + .hours(23)) == keys)
        #expect(state.keys(at: start + .hours(24)) == nil)
    }

    @Test mutating func retriesSlowDownToHalfAMinute() {
        var pauses: [Duration] = []
        for _ in 0..<7 {
            state.note(.failure(Problem("down")), at: start)
            pauses.append(state.nextFetch - start)
        }
        #expect(pauses == [1, 2, 4, 8, 16, 30, 30].map { .seconds($0) })
    }

    @Test mutating func tokensCauseOneFetchInFiveSeconds() {
        let granted = (0..<12).filter { state.takeDemand(at: start + .seconds($0)) }
        #expect(granted == [0, 5, 10])
    }

    @Test(arguments: [
        ("audience: other", true), ("issuer: other", false), ("server: \"https://b.test\"", false),
    ])
    mutating func aReloadKeepsOnlyKeysFromTheSamePlace(change: String, areKept: Bool) throws {
        state.note(.success(keys), at: start)
        let settings = try KubernetesSettings(
            YAMLReader.document(change, from: "a.yaml"), reader: SourceReader())
        #expect((KeyState(settings, after: state, at: start).keys(at: start) != nil) == areKept)
    }
}
