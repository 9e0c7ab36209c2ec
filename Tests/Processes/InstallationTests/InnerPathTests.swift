import Testing

@testable import Installation

@Suite struct InnerPathTests {
    @Test(arguments: ["../x", "/x", "../\u{301}x", "/\u{301}x", "a/../../\u{301}x", "\u{600}/../../x"])
    func noPathLeadsOutOfItsFolder(text: String) { #expect(InnerPath(rawValue: text) == nil) }

    @Test func aNameMayBeginWithAnAccent() {
        #expect(InnerPath(rawValue: "a/b/../\u{301}x")?.rawValue == "a/\u{301}x")
    }
}
