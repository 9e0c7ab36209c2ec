import Testing

@testable import Policy

struct LoosePathTests {
    private let token = LoosePath("/oauth/token")

    @Test(arguments: [
        "/oauth/token", "/OAuth/TOKEN", "//oauth///token/", "/oauth/./token", "/oauth/%74oken",
        "/oauth%2Ftoken",
        "/oauth/%2574oken", "/oauth/%25%37%34oken", "/oauth/%u0074oken", "/oauth%c0%aftoken",
        "\\oauth\\token",
        "/api/../oauth/token", "/api/%2e%2e/oauth/token", "/oauth/a%2Fb/../token", "/../oauth/token",
        "/api/..;/oauth/token", "/oauth;a%2Fb/token;jsessionid=1", "/oauth/token.json", "/oauth/token.",
        "/oauth/token%20", "/oauth/token%00x", "/oauth/token#x", "/oauth/token%3Fx", "/oauth/token/more",
        "/oauth/to%E2%84%AAen", "//host/oauth/token", "/\\host/oauth/token",
    ])
    func everySpellingLeadsThere(path: String) { #expect(LoosePath(path).mayLead(to: token)) }

    @Test(arguments: [
        "/", "*", "/oauth", "/oauth/tokens", "/cards/oauth/token", "/oauth/a%20b/token", "/a/../token",
    ])
    func itsNeighboursDoNot(path: String) { #expect(!LoosePath(path).mayLead(to: token)) }

    @Test func anEndpointAtTheRootLeavesTheRestOpen() {
        let leads = ["/", "", "/a/..", "/a"].map { LoosePath($0).mayLead(to: LoosePath("/")) }
        #expect(leads == [true, true, true, false])
    }
}
