import Support
import Testing

@testable import Policy

@Suite struct UnpinningTests {
    static let pinned = "{pins: {ca: \(pin(1))}}"

    func unpinned(from old: String, to new: String) throws -> [String] {
        func rules(_ text: String) throws -> RuleTable {
            try load(
                pinFile: text.hasPrefix("<") ? text : "hosts: {\(text)}", beside: "defaults: {pins: none}"
            ).rules
        }
        return try rules(new).hostsUnpinned(since: rules(old)).map {
            "\($0.pattern?.description ?? "") \($0.cause)"
        }
    }

    @Test(arguments: [
        ("a.test: \(pinned)", "", "a.test removed"),
        ("a.test: \(pinned)", "a.test: {revocation: hard}", "a.test removed"),
        ("a.test: \(pinned)", "a.test:443: \(pinned)", "a.test removed"),
        ("'**.a.test': \(pinned)", "'*.a.test': \(pinned), a.test: \(pinned)", "**.a.test removed"),
        ("10.0.0.0/8: \(pinned)", "10.0.0.0/9: \(pinned)", "10.0.0.0/8 removed"),
        ("a.test: \(pinned), '*.test': {pins: none}", "'*.test': {pins: none}", "a.test removed"),
        ("a.test: \(pinned)", "a.test: {pins: {ca: \(pin(1)), enforce: false}}", "a.test reportOnly"),
        (
            "'*.test': \(pinned)", "'*.test': \(pinned), a.test:1: {pins: {ca: \(pin(1)), enforce: no}}",
            "*.test reportOnly"
        ),
        ("a.test: \(pinned)", "a.test: {pins: {ca: \(pin(1)), expires: 2020-01-01}}", "a.test expired"),
        ("a.test: {pins: {ca: \(pin(1)), leaf: \(pin(2))}}", "a.test: \(pinned)", "a.test listDropped"),
    ])
    func notices(old: String, new: String, expected: String) throws {
        #expect(try unpinned(from: old, to: new) == [expected])
    }

    @Test(arguments: [
        ("a.test: \(pinned)", "a.test: {pins: none}"),
        ("'**.test': \(pinned)", "'**.test': \(pinned), a.test: {pins: none}"),
        ("a.test: \(pinned)", "a.test: {pins: {leaf: \(pin(2))}}"),
        ("a.test: \(pinned)", "'*.test': \(pinned)"),
        ("a.test: {pins: {ca: [\(pin(1)), \(pin(2))]}}", "a.test: \(pinned)"),
        ("a.test: {pins: {ca: \(pin(1)), enforce: false}}", ""),
        ("a.test: {pins: {ca: \(pin(1)), expires: 2020-01-01}}", ""),
    ])
    func allows(old: String, new: String) throws { #expect(try unpinned(from: old, to: new).isEmpty) }

    @Test func noticesAForeignFilesNewSibling() throws {
        let parent =
            "<domain-config><domain includeSubdomains='true'>a.test</domain>\(pinSet(1))</domain-config>"
        let sibling = "<domain-config><domain>x.a.test</domain></domain-config>"
        #expect(try unpinned(from: android(parent), to: android(parent + sibling)) == ["**.a.test removed"])
    }
}
